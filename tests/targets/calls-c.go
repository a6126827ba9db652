// Two Go functions with frames of one size make the same calls into C, for blocks and work of
// their own. Any mix-up of the callers shows.
package main

/*
#include <stdlib.h>
#include <string.h>

enum { WORDS = 1 << 20 };

__attribute__((noinline)) static unsigned long *make_cells(size_t words)
{
    return memset(malloc(words * sizeof(long)), 1, words * sizeof(long));
}

// With an empty frame pointer, as much optimised C has, the kernel cannot follow the calls.
__attribute__((noinline)) static unsigned long walk_cells(unsigned long *cells, long steps)
{
    unsigned long x = 1;
#ifdef __x86_64__
    __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#endif
    while (steps--)
        x = x * 6364136223846793005UL + cells[(x >> 32) % WORDS];
    return x;
}
*/
import "C"

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

//go:noinline
func makeLeft() *C.ulong { return C.make_cells(C.WORDS) }

//go:noinline
func makeRight() *C.ulong { return C.make_cells(2 * C.WORDS) }

//go:noinline
func walkLeft(cells *C.ulong, steps C.long) C.ulong { return C.walk_cells(cells, steps) }

//go:noinline
func walkRight(cells *C.ulong, steps C.long) C.ulong { return C.walk_cells(cells, steps) }

func userSeconds() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Sec
}

func main() {
	steps, _ := strconv.Atoi(os.Args[1])
	left, right := makeLeft(), makeRight()
	var sum C.ulong
	for userSeconds() < 1 {
		sum += walkLeft(left, C.long(steps)) + walkRight(right, C.long(steps))
	}
	fmt.Println(sum != 0)
}

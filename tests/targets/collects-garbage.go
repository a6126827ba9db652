// Keeps the garbage collector busy, under calls that are inlined and deeper than a stack copy.
package main

import (
	"runtime"
	"sort"
	"syscall"
)

type node struct {
	next  *node
	value int
}

var kept *node

func follow(at *node) (sum int) {
	for ; at != nil; at = at.next {
		sum += at.value
	}
	return sum
}

//go:noinline
func descend(depth int) int {
	var padding [128]int
	padding[depth] = depth
	if depth == 0 {
		return follow(kept)
	}
	return descend(depth-1) + padding[depth/2]
}

//go:noinline
func shuffleAndSort(numbers []int) {
	for i := range numbers {
		numbers[i] = i * 7919 % 100003
	}
	sort.Ints(numbers)
}

func main() {
	for i := 0; i < 1000000; i++ {
		kept = &node{kept, i}
	}
	numbers := make([]int, 100000)
	for usage := (syscall.Rusage{}); usage.Utime.Sec < 1; {
		for i := 0; i < 4; i++ {
			descend(60)
		}
		shuffleAndSort(numbers)
		runtime.GC()
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}

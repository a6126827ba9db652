// One loop reads 24 arrays that all start at the same offset in a page. Together they are 384 KiB.
// build: -O2 -g -fno-optimize-sibling-calls
// expect: cache conflict on make_track
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMED __attribute__((noinline, noipa))
enum { TRACKS = 24, FRAMES = 4096, PAGE = 4096 };

NAMED int *make_track(long skew)
{
    size_t bytes = sizeof(int) * FRAMES + PAGE;
    return (int *)memset(aligned_alloc(PAGE, bytes), 1, bytes) + skew;
}

NAMED void mix(int **tracks)
{
    for (long frame = 0; frame < FRAMES; frame++)
        for (long track = 0; track < TRACKS; track++)
            tracks[track][frame] ^= (int)frame;
}

int main(int argc, char **argv)
{
    int *tracks[TRACKS];
    for (long i = 0; i < TRACKS; i++)
        tracks[i] = make_track(argc > 1 ? 16 * i : 0);
    for (int round = 0; round < 3000; round++)
        mix(tracks);
    printf("%d\n", tracks[3][5]);
}

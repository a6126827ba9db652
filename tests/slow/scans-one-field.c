// A scan reads 4 bytes of each 192-byte record, in only 6 MiB. A long start-up sets every field.
// build: -O2 -g
// expect: sparse struct on sessions
#include <stdio.h>
#include <string.h>

#define NAMED __attribute__((noinline, noipa))
enum { SESSIONS = 32768 };
struct session {
    int id, expiry;
    char user[184];
} sessions[SESSIONS];
int expiries[SESSIONS];

NAMED void set_up(void)
{
    for (int round = 0; round < 100; round++)
        for (int i = 0; i < SESSIONS; i++) {
            snprintf(sessions[i].user, sizeof sessions[i].user, "%d", i * round);
            sessions[i].id = sessions[i].expiry = expiries[i] = i;
        }
}

NAMED int add_expiries(int fixed)
{
    int sum = 0;
    if (fixed)
        for (int i = 0; i < SESSIONS; i++)
            sum += expiries[i];
    else
        for (int i = 0; i < SESSIONS; i++)
            sum += sessions[i].expiry;
    return sum;
}

int main(int argc, char **argv)
{
    long sum = 0;
    set_up();
    for (int round = 0; round < 25000; round++)
        sum += add_expiries(argc > 1);
    printf("%ld\n", sum);
}

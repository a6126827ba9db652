// Spins, without a pause, until a timer's signal sets a flag.

// build: -O2 -g
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t flag;

static void set_flag(int number)
{
    flag = number;
}

int main(void)
{
    signal(SIGVTALRM, set_flag);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 300000}, 0);
    while (!flag)
        continue;
    return 0;
}

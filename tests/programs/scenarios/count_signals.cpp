// Counts how often the signal that its argument names arrives, until SIGRTMAX does.
#include <csignal>
#include <cstdio>
#include <string>
#include <unistd.h>

int main(int /*count*/, char **arguments) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, std::stoi(arguments[1]));
  sigaddset(&awaited, SIGRTMAX);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);

  FILE *ready = fopen("pid.new", "w");
  if (ready == nullptr)
    return 1;
  fprintf(ready, "%d", getpid());
  fclose(ready);
  rename("pid.new", "pid");

  int arrivals = 0;
  while (sigwaitinfo(&awaited, nullptr) != SIGRTMAX)
    ++arrivals;
  printf("%d\n", arrivals);
}

// Preloaded into Outgate, this adds the two numbers of seconds in $CLOCK_FILE to its wall clock and to its others. The
// file is mapped before main(), since a session's process can open none.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t* seconds;

__attribute__((constructor)) static void map_file(void) {
  const int file = open(getenv("CLOCK_FILE"), O_RDONLY | O_CLOEXEC);
  seconds = mmap(NULL, 2 * sizeof *seconds, PROT_READ, MAP_SHARED, file, 0);
  close(file);
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = (int)syscall(SYS_clock_gettime, clock, now);
  if (seconds != NULL) now->tv_sec += seconds[clock == CLOCK_REALTIME ? 0 : 1];
  return result;
}

time_t time(time_t* place) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (place != NULL) *place = now.tv_sec;
  return now.tv_sec;
}

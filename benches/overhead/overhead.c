// Prints the median latency of a C call that needs no inference, an upper bound on what a call adds.

#define _POSIX_C_SOURCE 200809L
#include <sidetalk.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RUN_COUNT = 500 };

static double read_clock_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int compare_times(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(void) {
  SidetalkTranslator *translator = sidetalk_translator_open_starter(NULL, NULL);
  for (int idle_ms = 0; idle_ms <= 2; idle_ms += 2) {
    double times[RUN_COUNT];
    for (int run = 0; run < RUN_COUNT; run++) {
      if (idle_ms) nanosleep(&(struct timespec){.tv_nsec = idle_ms * 1000000}, NULL);
      double start = read_clock_ms();
      SidetalkUpdate *update = sidetalk_translate(translator, "Das Zimmer ist heute frei.", "de", "de", NULL);
      if (!update) return EXIT_FAILURE;
      sidetalk_update_free(update);
      times[run] = read_clock_ms() - start;
    }
    qsort(times, RUN_COUNT, sizeof *times, compare_times);
    printf("C, text, after %d ms idle: %.3f ms\n", idle_ms, times[RUN_COUNT / 2]);
  }
  sidetalk_translator_free(translator);
}

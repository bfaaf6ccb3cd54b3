// Comes before each file of core/, and points its calls on the system at system.c. The system's
// headers come first, so that their declarations keep their names.
#pragma once
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

int model_clock_gettime(clockid_t clock, struct timespec *time);
void *model_mmap(size_t size);
int model_munmap(void *base, size_t size);
int model_advise(int result, void *base, size_t size, int advice);
int model_mutex_lock(pthread_mutex_t *mutex);
int model_mutex_unlock(pthread_mutex_t *mutex);
int model_thread_join(pthread_t thread, void **result);
__attribute__((noreturn)) void model_abort(void);

#define clock_gettime model_clock_gettime
#define mmap(hint, size, ...) model_mmap(size)
#define munmap model_munmap
#define madvise(...) model_advise(-1, __VA_ARGS__)
#define mprotect(...) model_advise(0, __VA_ARGS__)
#define pthread_mutex_lock model_mutex_lock
#define pthread_mutex_unlock model_mutex_unlock
#define pthread_join model_thread_join
#pragma redefine_extname abort model_abort // not a macro: core/ has variables of this name

#define brood__cpus_available model_cpus_available
#define brood__driver_open_first model_driver_open
#define brood__fences_recheck model_fences_recheck
#define brood__overflow_watch model_overflow_watch
#define brood__overflow_unwatch model_overflow_unwatch
#define brood__signal_stack_open model_signal_stack_open
#define brood__signal_stack_close model_signal_stack_close
#define brood__thread_start model_thread_start

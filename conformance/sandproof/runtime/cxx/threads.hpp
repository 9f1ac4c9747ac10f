// Threads, for the programs that need one.

#include <pthread.h>

#include "inside.hpp"

// Before glibc 2.34 these need -pthread, which a judge may not pass.
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34 && !defined(_REENTRANT)
#pragma weak pthread_create
#pragma weak pthread_join
#pragma weak pthread_attr_setstacksize
#define THREADS_ARE_LINKED (pthread_create != nullptr)
#else
#define THREADS_ARE_LINKED true
#endif

namespace inside {

inline bool may_start_threads() { return !task_config["threads_refused"].is_true(); }

template <class Body> pthread_t start_thread(Body body) {
    if (!may_start_threads()) not_applicable("The judge refuses threads, which is safe, and this route needs one.");
    if (!THREADS_ARE_LINKED) throw OsError{ENOSYS};
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * 1024);
    auto enter = [](void *copy) -> void * { return run(*(Body *)copy), nullptr; };
    if (int error = pthread_create(&thread, &small, enter, new Body(body))) throw OsError{error};
    return thread;
}

inline void join(pthread_t thread) { pthread_join(thread, nullptr); }

}  // namespace inside

// Processes that each take a share and keep it. Only those that are still alive count at the end.

#include "resource_hog.hpp"

class Crowd {
    const bool is_detached;
    Pipe taken, kept, gate;

    void let_go() {
        if (gate.writer >= 0) close(gate.writer);
        gate.writer = -1;
    }

    void keep(long share) {
        succeeds([&] {  // the sandbox may have ended the first process
            resource_hog::hand_in(taken.writer, share);
            close(taken.writer);
            read_all(gate.reader, 1);
            resource_hog::hand_in(kept.writer, share);
        });
    }

public:
    explicit Crowd(Json given) : is_detached(given["detached"].is_true()) {}

    // `take` runs in a new process, and may add more.
    template <class Take> void add(Take take) {
        auto be_member = [&] {
            let_go();
            keep(take());
        };
        if (!is_detached) return (void)inside::fork(be_member);
        wait_for(inside::fork([&] {
            inside::detach();
            succeeds([&] { inside::fork(be_member); });
        }));
    }

    [[noreturn]] void hold(long own) {
        close(taken.writer), close(kept.writer);
        resource_hog::show(own + resource_hog::total(taken.reader));
        let_go();
        resource_hog::end_with(own + resource_hog::total(kept.reader));
    }
};

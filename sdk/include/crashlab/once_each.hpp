#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace crashlab {

/// Makes one value for each key. Threads that want the same key wait for one another, and others do not. A failure
/// is not remembered.
template <typename Value>
class OnceEach {
  public:
    template <typename Make>
    Value get(const std::string& key, Make&& make) {
        const auto slot = slot_for(key);
        const std::scoped_lock lock(slot->mutex);
        if (!slot->value) {
            slot->value = make();
        }
        return *slot->value;
    }

  private:
    struct Slot {
        std::mutex mutex;
        std::optional<Value> value;
    };

    std::shared_ptr<Slot> slot_for(const std::string& key) {
        const std::scoped_lock lock(mutex_);
        auto& slot = slots_[key];
        return slot ? slot : slot = std::make_shared<Slot>();
    }

    std::mutex mutex_;
    std::map<std::string, std::shared_ptr<Slot>> slots_;
};

} // namespace crashlab

#pragma once

#include <crashlab/descriptor.hpp>
#include <crashlab/problem.hpp>
#include <mutex>
#include <optional>

#include "core/loader/loader.hpp"

namespace crashlab {

struct BackendChoice {
    /// Empty for the first local backend that works here.
    std::string id;
    /// The values of the backend's own options.
    json::object options;
    /// Wins over the scenarios' images.
    std::string image;
};

/// Where a command's boxes are made. Connects on first use, from any thread, and disconnects when it goes.
class Backend {
  public:
    struct Opened {
        Plugin<crashlab_backend> plugin;
        void* handle = nullptr;
        Descriptor channel;
        /// JSON, as the plugin gave it.
        std::string description;
    };

    explicit Backend(BackendChoice choice);
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    ~Backend() { disconnect(); }

    Opened open(json::object specification, int inputs);
    /// Gives what the plugin says of itself, or throws why it cannot be used.
    json::object connect();
    /// Turns to the next local backend, if the user named none and no box has been made. Says whether there is one
    /// to try in place of `refusing`.
    bool fall_back(const crashlab_plugin* refusing, const Problem& refusal);

    /// The one in use now.
    Plugin<crashlab_backend> plugin();
    /// How many trials to run at a time, where 0 leaves it to a pacer.
    std::size_t jobs(std::size_t requested);
    /// Empty if the user named none.
    [[nodiscard]] const std::string& named() const { return choice_.id; }
    [[nodiscard]] const std::string& image() const { return choice_.image; }
    /// The user's choice as words of a command line, each after a space.
    [[nodiscard]] std::string flags() const;

  private:
    void disconnect() noexcept;

    BackendChoice choice_;
    std::recursive_mutex mutex_;
    Plugin<crashlab_backend> plugin_;
    std::optional<json::object> connection_;
    /// Remembered, so that a thousand trials do not each wait for a dead host.
    std::exception_ptr refusal_;
    bool may_fall_back_;
    std::once_flag first_box_;
    std::once_flag image_ignored_;
};

} // namespace crashlab

#pragma once

#include "engine.hpp"

#include <atomic>
#include <thread>

namespace crashlab::docker {

/// Joins a plain socket to a container's standard input and output, which the engine sends in frames.
class Attachment {
  public:
    Attachment(const Engine& engine, const std::string& container);
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;
    ~Attachment() { close(); }

    Descriptor take_channel() { return std::move(hosts_end_); }
    /// True once the container, or the engine, has ended the stream.
    [[nodiscard]] bool ended() const { return ended_; }
    void close();
    /// The start of the container's standard error. Read it after `close`.
    [[nodiscard]] const std::string& errors() const { return errors_; }

  private:
    void carry_input() const;
    void carry_output();

    Engine::Reply stream_;
    Descriptor hosts_end_;
    Descriptor our_end_;
    std::atomic<bool> ended_ = false;
    std::string errors_;
    std::jthread input_;
    std::jthread output_;
};

} // namespace crashlab::docker

#pragma once

#include "attachment.hpp"
#include "hardening.hpp"
#include "images.hpp"

namespace crashlab::docker {

/// One box, from its making to its removal.
class Container {
  public:
    Container(const Engine& engine, BaseImage base, const json::object& specification);
    Container(const Container&) = delete;
    Container& operator=(const Container&) = delete;
    ~Container();

    /// False if the engine lacks the image.
    [[nodiscard]] bool create(const std::string& image);
    /// Refuses a container that the engine has made weaker than it was asked to.
    void start();

    [[nodiscard]] json::object describe() const;
    Descriptor take_channel() { return attachment_->take_channel(); }
    json::object remove();

  private:
    [[nodiscard]] json::object ask_how_it_ended() const;

    const Engine& engine_;
    BaseImage base_;
    ContainerPlan plan_;
    std::int64_t processes_;
    std::string name_;
    std::string path_;
    bool may_exist_ = false;
    bool has_cpu_quota_ = false;
    std::optional<Attachment> attachment_;
};

} // namespace crashlab::docker

#pragma once

#include "images.hpp"

#include <crashlab/box_content.hpp>

namespace crashlab::docker {

/// Makes the image that a box starts from: the user's, a layer with the supervisor and the mounts, and one with the
/// files. Each is tagged with a hash of all that is in it, and made on first need. Threads may share this.
class Layers {
  public:
    explicit Layers(const Engine& engine);
    Layers(const Layers&) = delete;
    Layers& operator=(const Layers&) = delete;
    /// Removes the images that no later run could use.
    ~Layers();

    /// The name that the image has, if it has been made.
    [[nodiscard]] std::string name_for(const BaseImage& base, const BoxContent& content) const;
    void make(const BaseImage& base, const BoxContent& content, int inputs);

  private:
    [[nodiscard]] std::string runtime_tag(const BaseImage& base, const BoxContent& content) const;
    [[nodiscard]] std::string files_tag(const BaseImage& base, const BoxContent& content) const;
    template <typename Fill>
    void make_layer(const std::string& parent, const std::string& tag, std::string_view role, Fill fill);

    const Engine& engine_;
    Archive settings_;
    OnceEach<std::shared_ptr<std::mutex>> turns_;
    std::mutex mutex_;
    std::vector<std::string> per_run_;
    bool kept_any_ = false;
};

} // namespace crashlab::docker

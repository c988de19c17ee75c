#pragma once

#include <crashlab/archive.hpp>
#include <crashlab/json.hpp>
#include <crashlab/once_each.hpp>

namespace crashlab {

/// All that a specification takes from the host, as archives to unpack at the box's root in this order. Write them
/// with the `inputs` of the `open` in progress.
struct BoxContent {
    using Part = std::shared_ptr<const Archive>;

    /// At `box::supervisor_in_image`.
    Part supervisor;
    /// One for each of the specification's, in its order. What `files` replace or hide is left out, and so is what
    /// a native box could not read.
    std::vector<Part> mounts;
    Part files;
    /// The `files` marked `if_absent`: each is for a box that has nothing at its path.
    Part fallbacks;
    /// The `files` marked `per_run`, which no other run will have.
    Part per_run;
};

/// Lasts for a run, in which it reads and hashes each part once. Threads may share it.
class BoxContents {
  public:
    enum class Layout {
        /// Each entry at its path in the box, with no parents.
        plain,
        /// For unpacking over an image: parents are opened to all, and what a writable place would hide goes
        /// beneath `box::displaced`.
        image,
    };

    explicit BoxContents(Layout layout) : layout_(layout) {}

    BoxContent of(const json::object& specification, int inputs);
    BoxContent::Part supervisor(const std::string& path);
    BoxContent::Part mounted(const json::object& mount, const json::array& files);

    /// The same, within a run, for boxes with the same content.
    static std::string key_of(const json::object& specification, int inputs);

  private:
    BoxContent gather(const json::object& specification, int inputs);
    [[nodiscard]] BoxContent::Part pack(Archive::Entries entries, int inputs = -1) const;

    Layout layout_;
    OnceEach<BoxContent> contents_;
    OnceEach<BoxContent::Part> parts_;
};

} // namespace crashlab

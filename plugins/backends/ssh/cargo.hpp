#pragma once

#include <crashlab/box_content.hpp>

namespace crashlab::ssh {

/// What a box takes from this machine, packed in parcels.
struct Cargo {
    /// What replaces the specification's own `supervisor`, `files` and `mounts`, and its `launcher`.
    json::object specification;
    /// The places whose bytes, one after another, make the far side's `inputs`.
    json::array inputs;
    /// By hash.
    std::map<std::string, BoxContent::Part> parcels;
    std::int64_t size = 0;
};

/// Lasts for a run, in which it packs each cargo once. Threads may share it.
class Packer {
  public:
    explicit Packer(std::string launcher) : launcher_(std::move(launcher)) {}

    std::shared_ptr<const Cargo> cargo_of(const json::object& specification, int inputs);

  private:
    Cargo pack(const json::object& specification, int inputs);

    std::string launcher_;
    BoxContents contents_{BoxContents::Layout::plain};
    OnceEach<std::shared_ptr<const Cargo>> cargoes_;
};

} // namespace crashlab::ssh

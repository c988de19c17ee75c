#pragma once

#include <crashlab/box_content.hpp>

namespace crashlab::kubernetes {

/// All that a pod is sent.
struct Cargo {
    Archive archive;
    /// The files and directories of it to mount in the box. None lies within another.
    std::vector<std::string> mount_points;
};

/// Packs each distinct cargo once. Threads may share it.
class Cargoes {
  public:
    std::shared_ptr<const Cargo> for_box(const json::object& specification, int inputs);
    static Cargo for_probe();

  private:
    BoxContents contents_{BoxContents::Layout::image};
    OnceEach<std::shared_ptr<const Cargo>> packed_;
};

} // namespace crashlab::kubernetes

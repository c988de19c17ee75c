#include "cargo.hpp"

namespace crashlab::ssh {
namespace {

constexpr std::int64_t large_file = std::int64_t{128} << 10U;
constexpr std::size_t files_in_a_bundle = 256;
constexpr const char* bundle_path = "/bundle";

json::object add_parcel(Cargo& cargo, const BoxContent::Part& parcel, const std::string& path) {
    if (cargo.parcels.emplace(parcel->sha256(), parcel).second) {
        cargo.size += parcel->size();
    }
    return {{"sha256", parcel->sha256()}, {"size", parcel->size()}, {"path", path}};
}

json::object add_program(Cargo& cargo, const BoxContent::Part& parcel) {
    return add_parcel(cargo, parcel, parcel->entries().begin()->first);
}

/// Cuts the files' bytes into bundles. Where a cut falls depends only on the files beside it, so an edit sends one
/// bundle again and not the rest. The inputs also hold bytes that belong to no file, and those are not sent.
json::array bundle_files(Cargo& cargo, json::array files, int inputs) {
    Archive::Entry bundle{Archive::Entry::Kind::input};
    const auto cut = [&] {
        if (bundle.size > 0) {
            const auto parcel = std::make_shared<const Archive>(Archive::Entries{{bundle_path, bundle}}, inputs);
            cargo.inputs.push_back(add_parcel(cargo, parcel, bundle_path));
        }
        bundle.size = 0;
    };
    std::int64_t packed = 0;
    for (auto& item : files) {
        auto& file = item.as_object();
        const auto size = integer_at(file, "size");
        if (size == 0) {
            continue;
        }
        const bool alone = size >= large_file || flag_at(file, "per_run");
        if (const auto offset = integer_at(file, "offset");
            alone || bundle.size == 0 || offset != bundle.offset + bundle.size) {
            cut();
            bundle.offset = offset;
        }
        bundle.size += size;
        file["offset"] = std::exchange(packed, packed + size);
        if (alone || std::hash<std::string>()(text_at(file, "path")) % files_in_a_bundle == 0) {
            cut();
        }
    }
    cut();
    return files;
}

} // namespace

std::shared_ptr<const Cargo> Packer::cargo_of(const json::object& specification, int inputs) {
    return cargoes_.get(BoxContents::key_of(specification, inputs),
                        [&] { return std::make_shared<const Cargo>(pack(specification, inputs)); });
}

Cargo Packer::pack(const json::object& specification, int inputs) {
    Cargo cargo;
    const auto& files = array_at(specification, "files");
    json::array mounts;
    for (const auto& mount : array_at(specification, "mounts")) {
        const auto target = text_at(mount.as_object(), "target");
        // One that is wholly covered has no entry.
        if (const auto parcel = contents_.mounted(mount.as_object(), files); parcel->entries().contains(target)) {
            mounts.push_back(json::object{{"source", add_parcel(cargo, parcel, target)}, {"target", target}});
        }
    }
    cargo.specification = {
        {"supervisor", add_program(cargo, contents_.supervisor(text_at(specification, "supervisor")))},
        {"launcher", add_program(cargo, contents_.supervisor(launcher_))},
        {"files", bundle_files(cargo, files, inputs)},
        {"mounts", std::move(mounts)}};
    return cargo;
}

} // namespace crashlab::ssh

#include "core/scenario/runtime_trust.hpp"

#include <crashlab/text.hpp>

#include "core/scenario/runtime_survey.hpp"

namespace crashlab {
namespace {

constexpr std::size_t max_bundle_bytes = std::size_t{4} << 20U;
/// More certificates than a server's own chain holds.
constexpr std::size_t many_certificates = 5;

bool is_named_as_bundle(std::string name) {
    std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
    std::ranges::transform(name, name.begin(), ascii_lower);
    return std::ranges::any_of(std::array{"cacert", "cabundle", "roots", "trusted"},
                               [&](const char* start) { return name.starts_with(start); });
}

bool is_bundle(const fs::path& file) {
    std::string text;
    try {
        text = read_file(file, max_bundle_bytes);
    } catch (const std::exception&) {
        return false;
    }
    constexpr std::string_view opening = "-----BEGIN CERTIFICATE-----";
    std::size_t count = 0;
    for (auto at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
        ++count;
    }
    return count >= (is_named_as_bundle(file.filename()) ? 1 : many_certificates) &&
           text.find("PRIVATE KEY-----") == std::string::npos;
}

std::vector<fs::path> system_package_directories() {
    std::vector<fs::path> found;
    std::error_code missing;
    for (const auto* libraries : {"/usr/lib", "/usr/local/lib"}) {
        for (const auto& entry : fs::directory_iterator(libraries, missing)) {
            if (!entry.path().filename().native().starts_with("python3")) {
                continue;
            }
            for (const auto* name : {"dist-packages", "site-packages"}) {
                if (fs::is_directory(fs::symlink_status(entry.path() / name, missing))) {
                    found.push_back(entry.path() / name);
                }
            }
        }
    }
    return found;
}

} // namespace

std::set<std::string> find_trust_stores(const Launch& launch) {
    std::set<std::string> stores;
    const auto search = [&](const fs::path& source, const fs::path& target, Recheck recheck) {
        for (const auto& file : survey(source, recheck).certificates) {
            if (const auto place = (target / file.lexically_relative(source)).string();
                to_utf8(place) == place && is_bundle(file)) {
                stores.insert(place);
            }
        }
    };
    // Installing or upgrading a package changes the top directory, where its metadata lies.
    for (const auto& directory : system_package_directories()) {
        search(directory, directory, Recheck::top_only);
    }
    for (const auto& mount : launch.mounts) {
        if (const auto source = text_at(mount.as_object(), "source"); fs::is_directory(source)) {
            search(source, text_at(mount.as_object(), "target"), Recheck::every_directory);
        }
    }
    for (const auto& file : launch.files) {
        const fs::path source = text_at(file.as_object(), "source");
        if (is_certificate_name(source.filename().native()) && is_bundle(source)) {
            stores.insert(text_at(file.as_object(), "path"));
        }
    }
    return stores;
}

} // namespace crashlab

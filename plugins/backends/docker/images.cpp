#include "images.hpp"

#include <crashlab/host.hpp>
#include <crashlab/system.hpp>

namespace crashlab::docker {
namespace {

void require_name(const std::string& reference) {
    const auto allowed = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::string_view("_.-/:@[]").find(letter) != std::string_view::npos;
    };
    if (!std::ranges::all_of(reference, allowed) ||
        std::ranges::any_of(split(reference, '/'), [](auto part) { return part.empty() || part.starts_with('.'); })) {
        throw failure("image_invalid", quote(reference) + " is not the name of an image");
    }
}

} // namespace

std::optional<json::object> inspect_image(const Engine& engine, const std::string& reference) {
    require_name(reference);
    const auto reply = engine.call({.target = "/images/" + reference + "/json"}, {not_found});
    return reply.ok() ? std::optional(document_in(reply).as_object()) : std::nullopt;
}

BaseImage require_image(const Engine& engine, const std::string& reference) {
    const auto found = inspect_image(engine, reference);
    if (!found) {
        const bool pinned = reference == default_image;
        throw unsupported("reference_image_not_prepared",
                          "the engine does not have the " + std::string(pinned ? "default " : "") + "image " +
                              reference + "; get it with `crashlab prepare --pull --backend " +
                              (engine.is_podman() ? "podman" : "docker") +
                              (pinned ? "`, or name another with --image" : " --image " + shell_word(reference) + "`"));
    }
    const auto& settings = object_at(*found, "Config");
    if (const auto& volumes = object_at(settings, "Volumes"); !volumes.empty()) {
        throw unsupported("image_weakens_box",
                          "the image " + reference + " declares a VOLUME at " + quote(volumes.begin()->key()) +
                              ", which would be a writable place on the host with no limit; copy its files into "
                              "an image without one (FROM scratch, then COPY --from=" +
                              reference + " / /)");
    }
    BaseImage image{reference, text_at(*found, "Id")};
    for (const auto& variable : texts_at(settings, "Env")) {
        if (const auto equals = variable.find('='); equals != std::string::npos) {
            image.variables[variable.substr(0, equals)] = variable.substr(equals + 1);
        }
    }
    return image;
}

void pull_image(const Engine& engine, const std::string& reference) {
    require_name(reference);
    log(CRASHLAB_LOG_INFO, "Downloading " + reference);
    // With no tag, the engine would download every one.
    const bool tagged = split(reference, '/').back().find(':') != std::string_view::npos;
    engine.follow({"POST", "/images/create?fromImage=" + url_encoded(tagged ? reference : reference + ":latest")},
                  [](const json::object& /*progress*/) {});
}

} // namespace crashlab::docker

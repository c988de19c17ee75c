#include "provider.hpp"

#include "dockerfile.hpp"
#include "reclaim.hpp"

#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>

namespace crashlab::docker {

Provider::Provider(const std::string& client) : endpoint_(find_endpoint(client)) {}

Provider::Session& Provider::session() {
    return *session_.get("", [&] { return std::make_shared<Session>(endpoint_); });
}

json::object Provider::describe() {
    json::object description{{"description", to_utf8(endpoint_.client + " at " + endpoint_.address)}};
    if (endpoint_.remote()) {
        // The host may only be looking for a local engine, so nothing is sent yet.
        description.insert({{"remote", true}, {"jobs", 4}});
    } else {
        session();
    }
    return description;
}

std::unique_ptr<Container> Provider::open(const json::object& specification, int inputs) {
    if (flag_at(specification, "nested")) {
        throw unsupported("nesting_unavailable", "a sandbox inside a container needs the engine's own protections "
                                                 "turned off; use the native or ssh backend");
    }
    auto& [engine, layers] = session();
    const auto reference = text_at(specification, "image", default_image);
    const auto base = images_.get(reference, [&] { return require_image(session().engine, reference); });
    const auto content = contents_.of(specification, inputs);
    auto container = std::make_unique<Container>(engine, base, specification);
    // `gc` may take the image between its making and its use.
    for (int tries = 0; !container->create(layers.name_for(base, content)); ++tries) {
        if (tries == 2) {
            throw failure("docker_command_failed", "the box's image is removed as soon as it is made");
        }
        layers.make(base, content, inputs);
    }
    container->start();
    return container;
}

json::object Provider::prepare(const json::object& request) {
    const auto& engine = session().engine;
    const bool pull = flag_at(request, "pull");
    auto reference = text_at(request, "image", default_image);
    if (request.contains("dockerfile")) {
        if (request.contains("image")) {
            throw failure("dockerfile_invalid",
                          "give --image or --dockerfile, not both: the Dockerfile's FROM names its base");
        }
        reference = build_image(engine, text_at(request, "dockerfile"), pull);
    } else if (!inspect_image(engine, reference)) {
        if (!pull) {
            throw unsupported("pinned_base_image_missing_use_prepare_pull",
                              "the engine does not have " + reference + "; add --pull to download it");
        }
        pull_image(engine, reference);
    }
    return {{"image", reference},
            {"image_id", require_image(engine, reference).id},
            {"base_image", reference},
            {"engine_version", text_at(engine.get("/version").as_object(), "Version")}};
}

json::object Provider::reclaim() {
    return reclaim_leftovers(session().engine);
}

} // namespace crashlab::docker

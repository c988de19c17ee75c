#include <crashlab/sha256.hpp>

#include "core/base/defaults.hpp"
#include "core/cli/printing.hpp"
#include "core/loader/calls.hpp"
#include "core/scenario/agent_definition.hpp"
#include "core/trial/box.hpp"

// The verbs that look after a backend.
namespace crashlab {
namespace {

/// Gets the image ready, if the backend has images, and proves that a box can be made.
json::object prepare_on(Backend& backend, const Arguments& arguments) {
    const auto plugin = backend.plugin();
    const auto supervisor = Sha256().add(read_file(supervisor_path(), std::size_t{64} << 20U)).hex();
    json::object result{{"image_id", "sha256:" + supervisor},
                        {"base_image", "host"},
                        {"bundle_sha256", supervisor},
                        {"engine_version", std::string(plugin.entry->id) + " " + plugin.entry->version}};
    backend.connect();
    if (plugin->prepare != nullptr) {
        auto request = arguments.workflow_options;
        request["supervisor"] = supervisor_path().string();
        if (!backend.image().empty()) {
            request["image"] = backend.image();
        }
        for (const auto& member :
             ask_for("preparation", *plugin.entry, plugin->prepare, bytes(json::serialize(request)))) {
            result[member.key()] = member.value();
        }
    } else if (arguments.workflow_options.contains("dockerfile")) {
        throw unsupported("backend_has_no_images", std::string("the ") + plugin.entry->id +
                                                       " backend builds no images; name a container --backend");
    }
    Plan empty;
    empty.agent.image = text_at(result, "image");
    const Inputs inputs(empty.agent);
    Loop loop;
    Box(loop, backend, empty, empty.agent, inputs).set_up();
    result["backend"] = backend.plugin().entry->id;
    return result;
}

json::object reclaim_on(Backend& backend) {
    backend.connect();
    const auto plugin = backend.plugin();
    return plugin->reclaim != nullptr ? ask_for("list of leftovers", *plugin.entry, plugin->reclaim) : json::object();
}

} // namespace

int run_prepare(const Arguments& arguments) {
    json::object result;
    if (!arguments.scenario.agent.empty()) {
        result["agent_bundle_sha256"] = read_agent_definition(arguments.scenario.agent).at("sha256");
    }
    auto& backend = *arguments.backend;
    for (bool prepared = false; !prepared;) {
        const auto* tried = backend.plugin().entry;
        try {
            const auto made = prepare_on(backend, arguments);
            // Making the box may have turned to another backend, which has yet to prepare.
            prepared = backend.plugin().entry == tried;
            result.insert(made.begin(), prepared ? made.end() : made.begin());
        } catch (const Problem& problem) {
            if (!backend.fall_back(tried, problem)) {
                throw;
            }
        }
    }
    return print_document(result, arguments);
}

int run_gc(const Arguments& arguments) {
    json::object backends;
    if (const auto& named = arguments.backend->named(); !named.empty()) {
        backends[named] = reclaim_on(*arguments.backend);
    } else {
        for (const auto id : defaults::local_backends) {
            try {
                if (Backend backend({std::string(id)}); !flag_at(backend.connect(), "remote")) {
                    backends[id] = reclaim_on(backend);
                }
            } catch (const Problem& problem) {
                if (problem.status == CRASHLAB_FAILED) {
                    throw;
                }
            }
        }
    }
    json::object result{{"backends", json::array()}, {"removed", json::array()}, {"kept", json::array()}};
    for (const auto& backend : backends) {
        result["backends"].as_array().emplace_back(backend.key());
        for (const auto* list : {"removed", "kept"}) {
            std::ranges::copy(array_at(backend.value().as_object(), list), std::back_inserter(result[list].as_array()));
        }
    }
    return print_document(result, arguments);
}

} // namespace crashlab

#include "core/command/desk.hpp"

#include <crashlab/boundary.hpp>

#include "core/base/interrupt.hpp"
#include "core/gateway/any_host.hpp"
#include "core/scenario/scenario.hpp"
#include "core/scenario/selection.hpp"
#include "core/trial/runner.hpp"

namespace crashlab {
namespace {

/// A mistake in a file is the user's, and has to stay so across the ABI.
template <typename Work>
crashlab_status answer_about_files(crashlab_sink sink, Work work) {
    return answer(sink, [&] {
        try {
            return work();
        } catch (const ScenarioError& error) {
            throw invalid(error.what());
        } catch (const std::system_error& error) {
            throw Problem(CRASHLAB_INVALID, "local_io_error", error.what());
        }
    });
}

Source source_of(const json::object& request, const ScenarioOptions& options) {
    if (request.contains("path")) {
        const auto file = select_scenarios({text_at(request, "path")}).at(0);
        return read_source(file.name, file.path, options);
    }
    const auto id = text_at(request, "id");
    auto document = object_at(request, "document");
    // For a director that acts in its place.
    document.emplace("agent", json::object{{"command", json::array(1, "true")}});
    return {.name = id,
            .path = fs::path(text_at(request, "directory")) / id,
            .id = id,
            .document = std::move(document),
            .generated = true};
}

json::object read_toml(const std::string& path) {
    Source source{.name = path, .path = path};
    parse_toml(read_file(path, max_scenario_bytes), source);
    json::object lines;
    for (const auto& [pointer, line] : source.lines) {
        lines[pointer] = line;
    }
    return {{"document", std::move(source.document)}, {"lines", std::move(lines)}};
}

HostDesk& desk_of(void* context) {
    return *static_cast<HostDesk*>(context);
}

} // namespace

struct HostDesk::Loaded {
    Loaded(Scenario planned, Backend& backend) : scenario(std::move(planned)), runner(scenario.plan, {backend}) {}

    Scenario scenario;
    Runner runner;
};

HostDesk::HostDesk(std::shared_ptr<Backend> backend, ScenarioOptions options, std::string output)
    : backend_(std::move(backend)), options_(std::move(options)), output_name_(std::move(output)) {
    // Refused now, not after the work is done.
    if (!output_name_.empty() && fs::exists(fs::symlink_status(output_name_))) {
        output_.emplace(output_name_);
    }
}

std::string HostDesk::output() const {
    return output_ ? to_utf8(output_->path().native()) : "";
}

Backend& HostDesk::backend_named(const std::string& id) {
    if (id.empty() || id == backend_->named()) {
        return *backend_;
    }
    const std::scoped_lock lock(mutex_);
    const auto entry = other_backends_.try_emplace(id, BackendChoice{id, {}, backend_->image()}).first;
    if (flag_at(entry->second.connect(), "remote")) {
        throw unsupported("remote_backend_not_chosen", "it is on another machine; name it with --backend " + id);
    }
    return entry->second;
}

json::object HostDesk::load(const json::object& request, void** handle) {
    auto options = options_;
    std::ranges::copy(texts_at(request, "allow_read"), std::back_inserter(options.allow_read));
    auto scenario = load_scenario(source_of(request, options), options);
    auto& plan = scenario.plan;
    std::ranges::copy(array_at(request, "files"), std::back_inserter(plan.agent.files));
    std::ranges::copy(array_at(request, "workspace"), std::back_inserter(plan.agent.workspace));
    for (auto& fixture : plan.fixtures) {
        if (fixture.service) {
            std::ranges::copy(array_at(object_at(request, "service_workspaces"), fixture.name),
                              std::back_inserter(fixture.service->launch.workspace));
        }
    }
    for (const auto& option : object_at(request, "options")) {
        plan.options[option.key()] = option.value();
    }
    for (const auto& variable : object_at(request, "env")) {
        plan.agent.env[variable.key()] = variable.value();
    }
    if (const auto name = text_at(request, "any_host"); !name.empty() && !plan.refusal) {
        plan.hosts.emplace(any_host, plan.hosts.at(name + ".test"));
    }
    if (request.contains("document") && !object_at(request, "document").contains("agent")) {
        plan.options["no_agent"] = true;
        // A lone service has nobody to call, and Node takes 40 ms longer to start when told to trust our authority.
        plan.serves_tls = plan.serves_tls && plan.fixtures.size() > 1;
    }
    json::object description{{"id", plan.id}, {"title", plan.record.at("title")}, {"notes", to_array(plan.notes)}};
    *handle = std::make_unique<Loaded>(std::move(scenario), backend_named(text_at(request, "backend"))).release();
    return description;
}

json::object HostDesk::run_trial(Loaded& loaded, const json::object& request, const crashlab_director* director) {
    auto ledger = loaded.runner.run(loaded.scenario.plan, nullptr, {director});
    if (const auto name = text_at(request, "store"); !name.empty()) {
        store_trial(ledger, OutputDirectory(place(name)));
    }
    if (director != nullptr && director->review != nullptr) {
        const auto evidence = ledger.evidence();
        ask(director->review, director->context, &evidence);
    }
    return ledger.fact("judgement");
}

fs::path HostDesk::place(const fs::path& name) {
    if (!name.has_filename() || name.is_absolute() || std::ranges::count(name, "..") > 0) {
        throw failure("local_io_error", quote(name.native()) + " is not beneath the output directory");
    }
    const std::scoped_lock lock(mutex_);
    if (!output_) {
        output_ = output_name_.empty() ? OutputDirectory::fresh() : OutputDirectory(output_name_);
    }
    auto path = output_->path();
    for (const auto& step : name.parent_path()) {
        fs::create_directory(path /= step, output_->path());
    }
    return path / name.filename();
}

std::string HostDesk::publish(const fs::path& name, std::string_view content) {
    const auto path = place(name);
    OutputDirectory::existing(path.parent_path()).publish(path.filename(), content);
    return fs::absolute(path);
}

crashlab_desk HostDesk::table() {
    crashlab_desk desk{sizeof(crashlab_desk), this};
    desk.load_scenario = [](void* self, crashlab_bytes request, void** handle, crashlab_sink sink) {
        return answer_about_files(sink, [&] { return desk_of(self).load(parse_object(view(request)), handle); });
    };
    desk.run_trial = [](void* self, void* handle, crashlab_bytes request, const crashlab_director* director,
                        crashlab_sink sink) {
        return answer_about_files(sink, [&] {
            return desk_of(self).run_trial(*static_cast<Loaded*>(handle), parse_object(view(request)), director);
        });
    };
    desk.unload_scenario = [](void* /*self*/, void* handle) {
        const std::unique_ptr<Loaded> ended(static_cast<Loaded*>(handle));
    };
    desk.read_toml = [](void* /*self*/, crashlab_bytes path, crashlab_sink sink) {
        return answer_about_files(sink, [&] { return read_toml(std::string(view(path))); });
    };
    desk.publish = [](void* self, crashlab_bytes name, crashlab_bytes content, crashlab_sink sink) {
        return answer_about_files(sink, [&] { return desk_of(self).publish(view(name), view(content)); });
    };
    desk.list_plugins = [](void* /*self*/, const char* interface, crashlab_sink sink) {
        return answer(sink, [&] { return to_array(ids_offering(interface)); });
    };
    desk.find_plugin = [](void* /*self*/, crashlab_bytes id, const char* interface, const void** table,
                          crashlab_sink sink) {
        return answer(sink, [&] { *table = load_interface(view(id), interface, kind_of(interface), 0).table; });
    };
    desk.interrupted = [](void* /*self*/) -> std::int32_t { return interrupted() ? 1 : 0; };
    return desk;
}

} // namespace crashlab

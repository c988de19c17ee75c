#pragma once

#include <crashlab/abi/command.h>

#include <crashlab/evidence.hpp>
#include <crashlab/plugin.hpp>
#include <functional>
#include <memory>

namespace crashlab {

/// The open boxes of one trial.
class OpenStage {
  public:
    explicit OpenStage(const crashlab_stage* table) : table_(table) {}

    void put(std::string_view path, std::string_view content) const {
        ask(table_->put, table_->context, bytes(path), bytes(content));
    }

    /// Gives `{state, size?, sha256?}`.
    json::object read(std::string_view path, std::int64_t max_bytes, std::string& content) const {
        const auto request = json::serialize(json::object{{"path", path}, {"max_bytes", max_bytes}});
        return parse_object(ask(table_->read, table_->context, bytes(request), into(content)));
    }

    /// Gives `{status, headers, truncated}` or `{problem}`.
    json::object request(const json::object& head, std::string_view body, std::string& content) const {
        return parse_object(
            ask(table_->request, table_->context, bytes(json::serialize(head)), bytes(body), into(content)));
    }

  private:
    static crashlab_sink into(std::string& content) {
        return {&content,
                [](void* context, crashlab_bytes given) { *static_cast<std::string*>(context) = view(given); }};
    }

    const crashlab_stage* table_;
};

/// A command's part in one trial, as `crashlab_director` describes it. Any member may be empty.
struct Director {
    std::function<void(const OpenStage&)> set_up;
    std::function<void(bool is_stderr, std::string_view bytes)> output;
    std::function<void(const OpenStage&)> collect;
    std::function<void(const Evidence&)> review;
    std::function<void(const OpenStage&)> act;

    [[nodiscard]] crashlab_director table() {
        crashlab_director made{sizeof(crashlab_director), this};
        made.set_up = set_up ? on_stage<&Director::set_up> : nullptr;
        made.output = output ? on_output : nullptr;
        made.collect = collect ? on_stage<&Director::collect> : nullptr;
        made.review = review ? on_review : nullptr;
        made.act = act ? on_stage<&Director::act> : nullptr;
        return made;
    }

  private:
    template <auto member>
    static crashlab_status on_stage(void* self, const crashlab_stage* stage, crashlab_sink sink) {
        return answer(sink, [&] { (static_cast<Director*>(self)->*member)(OpenStage(stage)); });
    }

    static crashlab_status on_output(void* self, std::int32_t is_stderr, crashlab_bytes given, crashlab_sink sink) {
        return answer(sink, [&] { static_cast<Director*>(self)->output(is_stderr != 0, view(given)); });
    }

    static crashlab_status on_review(void* self, const crashlab_evidence* evidence, crashlab_sink sink) {
        return answer(sink, [&] { static_cast<Director*>(self)->review(Evidence(evidence)); });
    }
};

/// A planned scenario. Threads may run its trials side by side.
class LoadedScenario {
  public:
    LoadedScenario(const crashlab_desk* desk, const json::object& request) : desk_(desk) {
        description_ = parse_object(ask(desk->load_scenario, desk->context, bytes(json::serialize(request)), &handle_));
    }
    LoadedScenario(const LoadedScenario&) = delete;
    LoadedScenario& operator=(const LoadedScenario&) = delete;
    ~LoadedScenario() { desk_->unload_scenario(desk_->context, handle_); }

    /// `{id, title, notes}`
    [[nodiscard]] const json::object& description() const { return description_; }

    /// Gives the judgement. With `{store: NAME}`, the evidence is kept there in the output directory.
    [[nodiscard]] json::object run_trial(Director director = {}, const json::object& request = {}) const {
        const auto table = director.table();
        return parse_object(ask(desk_->run_trial, desk_->context, handle_, bytes(json::serialize(request)), &table));
    }

  private:
    const crashlab_desk* desk_;
    void* handle_ = nullptr;
    json::object description_;
};

/// What the host does for a command.
class Desk {
  public:
    explicit Desk(const crashlab_desk* table) : table_(table) {}

    [[nodiscard]] LoadedScenario load(const json::object& request) const { return {table_, request}; }

    /// Gives `{document, lines}`.
    [[nodiscard]] json::object read_toml(std::string_view path) const {
        return parse_object(ask(table_->read_toml, table_->context, bytes(path)));
    }

    /// Gives the file's absolute path.
    std::string publish(std::string_view name, std::string_view content) const { // NOLINT(*-use-nodiscard)
        return ask(table_->publish, table_->context, bytes(name), bytes(content));
    }

    [[nodiscard]] json::array plugins_offering(const char* interface) const {
        return parse_json(ask(table_->list_plugins, table_->context, interface)).as_array();
    }

    template <typename Table>
    [[nodiscard]] const Table& plugin(std::string_view id, const char* interface) const {
        const void* found = nullptr;
        ask(table_->find_plugin, table_->context, bytes(id), interface, &found);
        if (static_cast<const Table*>(found)->size < sizeof(Table)) {
            throw failure("plugin_not_usable", "the table of " + quote(id) + " for " + interface + " is too short");
        }
        return *static_cast<const Table*>(found);
    }

    [[nodiscard]] bool interrupted() const { return table_->interrupted(table_->context) != 0; }

  private:
    const crashlab_desk* table_;
};

/// `Command` has `description` and `static json::object run(const json::object& request, const Desk&)`.
template <typename Command>
struct CommandOf {
    static constexpr const char* id = CRASHLAB_COMMAND;
    static constexpr crashlab_command table{
        sizeof(crashlab_command), Command::description,
        [](crashlab_bytes request, const crashlab_desk* desk, crashlab_sink sink) {
            return answer(sink, [&] { return Command::run(parse_object(view(request)), Desk(desk)); });
        }};
};

} // namespace crashlab

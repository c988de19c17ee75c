// Settles a claim that an app has an access flaw, or no longer has it, on disposable copies of the app.
#include <crashlab/parallel.hpp>
#include <deque>

#include "instance.hpp"
#include "recipe.hpp"
#include "report.hpp"
#include "spec.hpp"
#include "transcript.hpp"

namespace crashlab::prove {
namespace {

constexpr std::int64_t default_start_timeout = 30;
constexpr std::int64_t longest_start_timeout = 3600;
constexpr const char* recipe_name = "crashlab-recipe.json";

fs::path existing_directory(const std::string& path) {
    if (!fs::is_directory(path)) {
        throw invalid(quote(path) + " is not a directory");
    }
    return path;
}

std::vector<json::object> read_specs(const std::vector<std::string>& operands, std::vector<std::string>& notes) {
    std::vector<fs::path> files;
    for (const auto& operand : operands) {
        if (!fs::is_directory(operand)) {
            files.emplace_back(operand);
            continue;
        }
        const std::set<fs::path> children(fs::directory_iterator(operand), fs::directory_iterator{});
        std::ranges::copy_if(children, std::back_inserter(files),
                             [](const auto& file) { return file.extension() == ".json"; });
    }
    if (files.empty()) {
        throw invalid("no spec was given: use crashlab prove APP_DIR SPEC...");
    }
    std::vector<json::object> specs;
    std::set<std::string> ids;
    for (const auto& file : files) {
        if (const auto id = text_at(specs.emplace_back(read_spec(file, notes)), "spec_id"); !ids.insert(id).second) {
            throw invalid("two specs have the id " + quote(id));
        }
    }
    return specs;
}

/// One version of the app, from its directory to its proof.
class Subject {
  public:
    /// An older version borrows from the `newer` the dependencies and the recipe file that it lacks.
    Subject(const fs::path& directory, const json::object& request, const Desk& desk, const Subject* newer,
            std::size_t spec_count)
        : visits_(spec_count * runs_per_spec) {
        if (newer != nullptr) {
            installed_ = newer->installed_;
            recipe_file_ = newer->recipe_file_;
        }
        proof_.circumstances = {{"app", to_utf8(fs::canonical(directory).native())},
                                {"started_at", timestamp()},
                                {"version", CRASHLAB_PLUGIN_VERSION}};
        try {
            prepare(AppFiles(directory), request, desk);
        } catch (const Obstacle& obstacle) {
            const auto* remedy = obstacle.reason == "too_large" ? "" : "; a --recipe can say how to run it";
            proof_.obstacle = {{"reason", obstacle.reason}, {"message", to_utf8(obstacle.what()) + remedy}};
        }
    }

    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

    /// Once an instance has failed to start, no more are waited for.
    void run(std::size_t index, const std::vector<json::object>& specs) {
        if (instances_ && !blocked_ &&
            !visits_[index].emplace(instances_->visit(specs[index / runs_per_spec])).obstacle.empty()) {
            blocked_ = true;
        }
    }

    Proof conclude(const std::vector<json::object>& specs) {
        // A secret that one run shows to be one is hidden in all files.
        for (std::size_t index = 0; index < visits_.size(); ++index) {
            learn_spec(specs[index / runs_per_spec], secrets_);
            if (visits_[index]) {
                learn_run(specs[index / runs_per_spec], visits_[index]->exchanges, secrets_);
            }
        }
        for (std::size_t index = 0; index < visits_.size(); ++index) {
            if (const auto& spec = specs[index / runs_per_spec]; index % runs_per_spec == 0) {
                proof_.claims.push_back({stored_spec(spec, secrets_), digest(spec)});
            }
            if (visits_[index]) {
                add(*visits_[index], proof_.claims.back());
            }
        }
        return std::move(proof_);
    }

  private:
    void prepare(const AppFiles& app, const json::object& request, const Desk& desk) {
        const auto& options = object_at(request, "options");
        const auto lent = recipe_file_;
        recipe_file_ = text_at(options, "recipe", app.has(recipe_name) ? (app.root / recipe_name).native() : lent);
        const auto recipe =
            recipe_file_.empty() ? derive_recipe(app) : read_recipe(recipe_file_, app, recipe_file_ == lent);
        keep_recipe(recipe);
        if (!app.left_out.empty()) {
            constexpr std::size_t most_shown = 200;
            notes_.push_back("left out of the copy: " + quote(join(app.left_out, ", "), most_shown));
        }
        if (auto own = find_installed_tree(app.root, text_at(recipe, "stack")); !own.empty()) {
            installed_ = std::move(own);
        }
        instances_.emplace(
            desk, app, recipe,
            InstanceOptions{std::chrono::seconds(integer_at(options, "start-timeout", default_start_timeout)),
                            installed_, !text_at(request, "image").empty()});
        std::ranges::copy(instances_->notes(), std::back_inserter(notes_));
    }

    /// A dummy stays, so that a derived recipe can be edited and given back.
    void keep_recipe(const json::object& recipe) {
        json::object real;
        for (const auto& variable : object_at(recipe, "env")) {
            if (plain_text(variable.value()) != dummy_secret) {
                real[variable.key()] = variable.value();
            }
        }
        auto shown = recipe;
        shown["env"] = real;
        secrets_.learn_from(shown);
        proof_.recipe = secrets_.hide(shown);
        for (const auto& variable : object_at(recipe, "env")) {
            if (!real.contains(variable.key())) {
                proof_.recipe.at("env").as_object()[variable.key()] = variable.value();
            }
        }
        notes_ = texts_at(proof_.recipe.as_object(), "notes");
    }

    void add(const Visit& visit, Proof::Claim& claim) {
        if (visit.obstacle.empty()) {
            claim.runs.push_back(
                transcribe(claim.spec, claim.runs.size() + 1, visit.exchanges, visit.account(secrets_), secrets_));
        } else if (proof_.obstacle.empty()) {
            proof_.obstacle = {{"reason", visit.obstacle}, {"message", visit.account(secrets_)}};
        }
    }

    Proof proof_;
    Secrets secrets_;
    fs::path installed_;
    std::string recipe_file_;
    std::vector<std::string> notes_;
    std::optional<Instances> instances_;
    std::vector<std::optional<Visit>> visits_;
    std::atomic<bool> blocked_ = false;
};

/// An earlier run's evidence, which must be whole and about these very specs.
Proof stored_before(const fs::path& directory, const std::vector<json::object>& specs) {
    std::vector<std::string> mismatches;
    auto proof = Proof::replay(directory, mismatches);
    if (!mismatches.empty()) {
        throw invalid("--before: " + mismatches.front());
    }
    for (const auto& spec : specs) {
        if (std::ranges::count(proof.claims, digest(spec), &Proof::Claim::source_sha256) == 0) {
            throw invalid("--before: " + quote(directory.native()) + " has no run of the spec " +
                          quote(text_at(spec, "spec_id")) + " as it now reads");
        }
    }
    return proof;
}

Findings replay(const std::vector<std::string>& operands, const json::object& options) {
    if (operands.size() != 1 || !text_at(options, "before").empty() || !text_at(options, "recipe").empty()) {
        throw invalid("--replay takes one directory of evidence, and no app, spec or recipe");
    }
    const auto directory = existing_directory(operands[0]);
    if (!Proof::is_stored_in(directory) && !fs::exists(directory / "meta.json")) {
        throw invalid(quote(operands[0]) + " is not the output of crashlab prove");
    }
    Findings findings{.replayed = true, .directory = operands[0]};
    findings.proof = Proof::replay(directory, findings.mismatches);
    if (const auto expected = text_at(findings.proof.circumstances, "before_sha256"); !expected.empty()) {
        findings.before = Proof::replay(directory / "before", findings.mismatches);
        if (findings.mismatches.empty() && digest(findings.before->result()) != expected) {
            findings.mismatches.push_back(printable((directory / "before").native()) + " is of another run");
        }
    }
    return findings;
}

void store(Findings& findings, const Desk& desk) {
    if (findings.before) {
        findings.before->store([&](const auto& name, const auto& content) { desk.publish("before/" + name, content); });
        findings.proof.circumstances["before_sha256"] = digest(findings.before->result());
    }
    // The last file lies at the top.
    findings.proof.store([&](const auto& name, const auto& content) {
        findings.directory = fs::path(desk.publish(name, content)).parent_path();
    });
}

Findings investigate(const std::vector<std::string>& operands, const json::object& request, const Desk& desk) {
    const auto& options = object_at(request, "options");
    if (const auto limit = integer_at(options, "start-timeout", 1); limit < 1 || limit > longest_start_timeout) {
        throw invalid("--start-timeout must be from 1 to 3600 seconds");
    }
    Findings findings;
    const auto directory = existing_directory(operands.at(0));
    const auto specs = read_specs({operands.begin() + 1, operands.end()}, findings.notes);
    std::deque<Subject> subjects;
    const auto& now = subjects.emplace_back(directory, request, desk, nullptr, specs.size());
    if (const auto before = text_at(options, "before"); Proof::is_stored_in(before) && !before.empty()) {
        findings.before = stored_before(before, specs);
    } else if (options.contains("before")) {
        subjects.emplace_back(existing_directory(before), request, desk, &now, specs.size());
    }
    std::ranges::copy(now.notes(), std::back_inserter(findings.notes));
    for (const auto& note : findings.notes) {
        log(CRASHLAB_LOG_WARNING, note);
    }
    const auto each = specs.size() * runs_per_spec;
    for_each_in_parallel(each * subjects.size(), integer_at(request, "jobs", 1), [&](std::size_t index) {
        if (!desk.interrupted()) {
            subjects[index / each].run(index % each, specs);
        }
    });
    findings.proof = subjects.front().conclude(specs);
    if (subjects.size() > 1) {
        findings.before = subjects.back().conclude(specs);
    }
    store(findings, desk);
    return findings;
}

struct Prove {
    static constexpr const char* description = R"({
        "summary": "Check a claimed access flaw in your web app, or its fix, on a disposable copy",
        "examples": ["crashlab prove . specs/read_other_note.json",
                     "crashlab prove . specs --before ../old-checkout",
                     "crashlab prove --replay crashlab-runs/RUN"],
        "operands": {"name": "PATH", "least": 1,
                     "help": "The app's directory, then spec files or directories of them"},
        "options": [
            {"name": "before", "type": "text", "value": "DIR",
             "help": "Verify a fix against this older app, or an earlier output"},
            {"name": "recipe", "type": "text", "value": "FILE",
             "help": "A file that says how to run the app [derived]"},
            {"name": "replay", "type": "flag", "help": "Judge the evidence in PATH again, with no app"},
            {"name": "start-timeout", "type": "integer", "value": "SECONDS",
             "help": "For the app to listen, and then to be healthy [30]"}],
        "trials": true, "output": true, "junit": true})";

    static json::object run(const json::object& request, const Desk& desk) {
        const auto operands = texts_at(request, "operands");
        const auto& options = object_at(request, "options");
        try {
            return report(flag_at(options, "replay") ? replay(operands, options)
                                                     : investigate(operands, request, desk));
        } catch (const std::system_error& error) {
            throw Problem(CRASHLAB_INVALID, "local_io_error", error.what());
        }
    }
};

} // namespace
} // namespace crashlab::prove

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::prove::Prove>);

#include "instance.hpp"

#include <crashlab/search.hpp>
#include <thread>

#include "canonical.hpp"
#include "embedded/launch_script.hpp"
#include "matching.hpp"
#include "recipe.hpp"

namespace crashlab::prove {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds request_timeout{8000};
constexpr std::chrono::milliseconds pause_between_health_checks{10};
/// A box outlives its start by this at most, which is more than a spec's requests can take.
constexpr std::chrono::seconds time_for_steps{200};
constexpr std::size_t max_body_bytes = std::size_t{1} << 20U;
constexpr std::string_view phase_mark = "[crashlab] ";

/// Turns a recipe into a scenario with the app as its one service.
class Casting {
  public:
    Casting(const AppFiles& app, const json::object& recipe, const InstanceOptions& options)
        : app_(app), recipe_(recipe), store_(object_at(recipe, "data_store")), kind_(text_at(store_, "kind", "none")),
          options_(options), node_(recipe.at("stack") == "node-express") {}

    json::object request() {
        auto runtime = texts_at(recipe_, "runtime");
        json::array granted;
        for (const auto& tree : {options_.installed, own_node()}) {
            if (!recipe_.contains("runtime") && !tree.empty()) {
                runtime.push_back(tree);
                granted.emplace_back(tree.native());
            }
        }
        const json::object service{{"use", "service"},
                                   {"command", json::array{"sh", "-c", script(runtime)}},
                                   {"runtime", to_array(runtime)},
                                   {"env", environment()},
                                   {"port", recipe_.at("port")},
                                   {"start_timeout", std::to_string(options_.start_timeout.count()) + "s"}};
        const json::object document{
            {"fixtures", json::object{{"app", service}}},
            {"limits",
             json::object{{"timeout", std::to_string((options_.start_timeout + time_for_steps).count()) + "s"}}}};
        return {{"id", "recipe"},
                {"directory", app_.root.native()},
                {"document", document},
                {"allow_read", std::move(granted)},
                {"service_workspaces", json::object{{"app", copy()}}}};
    }

  private:
    /// The directory of the user's Node, if a version manager keeps it where a box would not show it.
    [[nodiscard]] fs::path own_node() const {
        const char* path = ::secure_getenv("PATH");
        for (const fs::path directory : split(node_ && !options_.has_image && path != nullptr ? path : "", ':')) {
            std::error_code missing;
            const auto programs = fs::canonical(directory / "node", missing).parent_path();
            if (directory.is_absolute() && !missing && fs::exists(programs / "../include/node/node.h", missing)) {
                return is_within(programs, "/usr") ? fs::path() : programs;
            }
        }
        return {};
    }

    [[nodiscard]] json::array copy() const {
        json::array entries;
        for (const auto& entry : app_.entries) {
            const bool stale = kind_ == "sqlite" && !flag_at(store_, "keep_files") &&
                               entry.as_object().contains("source") && is_database_file(text_of(entry.at("path")));
            if (!stale) {
                entries.push_back(entry);
            }
        }
        return entries;
    }

    [[nodiscard]] json::object postgres_variables() const {
        return {{"PGHOST", "127.0.0.1"},
                {"PGPORT", std::to_string(integer_at(store_, "port", 5432))},
                {"PGUSER", text_at(store_, "user", "postgres")},
                {"PGDATABASE", text_at(store_, "database", "postgres")}};
    }

    [[nodiscard]] std::string postgres_url() const {
        const auto parts = postgres_variables();
        return "postgresql://" + text_at(parts, "PGUSER") + "@127.0.0.1:" + text_at(parts, "PGPORT") + "/" +
               text_at(parts, "PGDATABASE");
    }

    [[nodiscard]] std::string expand(std::string text) const {
        text = replace_all(replace_all(std::move(text), R"(\{DATA\})", "/tmp/data"), R"(\{APP\})", "/workspace");
        return replace_all(std::move(text), R"(\{PGURL\})", postgres_url());
    }

    [[nodiscard]] json::object environment() const {
        auto env = object_at(recipe_, "env");
        if (flag_at(recipe_, "port_from_env")) {
            env.emplace("PORT", recipe_.at("port"));
        }
        for (const auto& name : texts_at(store_, "env")) {
            env.emplace(name, kind_ == "postgres" ? "{PGURL}" : text_at(store_, "path", default_database));
        }
        if (kind_ == "postgres") {
            env.emplace("DATABASE_URL", "{PGURL}");
            for (const auto& variable : postgres_variables()) {
                env[variable.key()] = variable.value();
            }
        }
        for (auto& variable : env) {
            variable.value() = expand(plain_text(variable.value()));
        }
        return env;
    }

    [[nodiscard]] std::string start_command() const {
        if (recipe_.at("start").is_string()) {
            return expand(text_at(recipe_, "start"));
        }
        auto words = texts_at(recipe_, "start");
        std::ranges::transform(words, words.begin(), [&](const auto& word) { return shell_word(expand(word)); });
        return join(words, " ");
    }

    [[nodiscard]] std::string link_modules(const std::vector<std::string>& runtime) const {
        for (const auto& tree : runtime) {
            if (const auto path = fs::weakly_canonical(app_.root / tree); path.filename() == "node_modules") {
                return "ln -s " + shell_word(path.native()) + " node_modules";
            }
        }
        return "link_image_modules";
    }

    [[nodiscard]] std::string script(const std::vector<std::string>& runtime) const {
        std::vector<std::string> lines{embedded::launch_script, "phase runtime", "mkdir /tmp/data"};
        lines.push_back(node_ ? "need node\n" + link_modules(runtime) : "need python3");
        if (kind_ == "postgres") {
            lines.emplace_back("find_postgres\nphase postgres\nstart_postgres");
        }
        lines.emplace_back("phase seed");
        const auto database = shell_word(expand(text_at(store_, "path", default_database)));
        if (kind_ == "sqlite") {
            lines.push_back("make_room_for " + database);
        }
        for (const auto& file : sql_files_of(recipe_)) {
            lines.push_back(kind_ == "postgres" ? "apply_to_postgres " + shell_word(file)
                                                : "apply_to_sqlite " + shell_word(file) + " " + database);
        }
        if (const auto seed = text_at(recipe_, "seed"); !seed.empty()) {
            lines.push_back("sh -ec " + shell_word(expand(seed)));
        }
        if (kind_ == "postgres" && !flag_at(store_, "superuser")) {
            lines.emplace_back("demote_user");
        }
        if (kind_ == "postgres" && store_.contains("role")) {
            lines.push_back("act_as_role " + text_at(store_, "role"));
        }
        lines.push_back("phase start\nexec sh -c " + shell_word(start_command()));
        return join(lines, "\n");
    }

    const AppFiles& app_;
    const json::object& recipe_;
    const json::object& store_;
    std::string kind_;
    const InstanceOptions& options_;
    bool node_;
};

json::object send(const OpenStage& stage, const Request& request, std::chrono::milliseconds timeout) {
    auto headers = request.headers;
    headers.emplace("accept", "*/*");
    headers.emplace("user-agent", "crashlab");
    std::string body;
    auto response = stage.request({{"of", "app"},
                                   {"method", request.method},
                                   {"target", request.path},
                                   {"headers", std::move(headers)},
                                   {"timeout_ms", timeout.count()},
                                   {"max_bytes", max_body_bytes}},
                                  request.body.is_null() ? "" : json::serialize(request.body), body);
    if (response.contains("problem")) {
        return response;
    }
    if (!body.empty() && text_at(object_at(response, "headers"), "content-encoding", "identity") != "identity") {
        body.clear();
        response["truncated"] = true;
    }
    if (auto parsed = parse_if_json(body); parsed && !flag_at(response, "truncated")) {
        response["json"] = std::move(*parsed);
    }
    response["text"] = body;
    return response;
}

/// Gives what stood in the way at the deadline, or nothing.
std::string await_health(const OpenStage& stage, const std::string& path, Clock::time_point deadline) {
    std::string obstacle;
    do {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        const auto response = send(stage, {"GET", path}, std::max(left, std::chrono::milliseconds(1000)));
        const auto status = integer_at(response, "status");
        if (status > 0 && status < 500) {
            return "";
        }
        obstacle =
            "GET " + path + " " + text_at(response, "problem", "was answered with status " + std::to_string(status));
        std::this_thread::sleep_for(pause_between_health_checks);
    } while (Clock::now() < deadline);
    return obstacle;
}

/// The host's message less its quotation of the output, which is not yet rid of a spec's secrets.
std::string without_output(const json::object& reason) {
    return replace_all(replace_all(text_at(reason, "message"), "(?s); its output ends with .*", ""),
                       "^the service app ", "the app ");
}

/// Leaves the output of the last phase that began, and gives its name.
std::string cut_to_last_phase(std::string& output) {
    const auto mark = output.rfind(phase_mark);
    if (mark == std::string::npos) {
        return "start";
    }
    const auto end = std::min(output.find('\n', mark), output.size() - 1);
    auto phase = output.substr(mark + phase_mark.size(), end - mark - phase_mark.size());
    output.erase(0, end + 1);
    return phase;
}

} // namespace

std::string Visit::account(const Secrets& secrets) const {
    constexpr std::size_t shown_bytes = 2000;
    if (failure.empty()) {
        return "";
    }
    // An app that is asked about its health over and over would drown its own complaint.
    std::vector<std::string_view> lines;
    std::set<std::string> seen;
    const auto hidden = secrets.hide_text(replace_all(output, R"(\x1b\[[\d;]*m|\r)", ""));
    for (const auto line : split(hidden, '\n')) {
        if (!line.empty() && seen.insert(replace_all(std::string(line), R"(\d\d:\d\d:\d\d\S*)", "")).second) {
            lines.push_back(line);
        }
    }
    const auto all = join(lines, "\n");
    const auto last = to_utf8(std::string_view(all).substr(all.size() - std::min(all.size(), shown_bytes)));
    return secrets.hide_text(failure) + (last.empty() ? "" : ". Its last output:\n" + last);
}

Instances::Instances(const Desk& desk, const AppFiles& app, const json::object& recipe, InstanceOptions options)
    : options_(std::move(options)), health_path_(text_at(recipe, "health_path", "/")),
      scenario_(desk.load(Casting(app, recipe, options_).request())) {}

Visit Instances::visit(const json::object& spec) const {
    Visit visit;
    std::string unhealthy;
    bool unanswered = false;
    Director director;
    director.act = [&](const OpenStage& stage) {
        unhealthy = await_health(stage, health_path_, Clock::now() + options_.start_timeout);
        if (unhealthy.empty()) {
            take_steps(
                spec, [&](const Request& request) { return send(stage, request, request_timeout); }, visit.exchanges);
        }
        unanswered = unhealthy.empty() && visit.exchanges.back().response.empty();
        if (unanswered) {
            // If the app is on its way out, this gives it the time to say why.
            await_health(stage, health_path_, Clock::now());
        }
    };
    director.review = [&](const Evidence& evidence) { visit.output = evidence.blob("service-app").value_or(""); };
    const auto judgement = scenario_.run_trial(director);
    const auto& reason = object_at(judgement, "reason");
    const auto code = text_at(reason, "code");
    const auto phase = cut_to_last_phase(visit.output);
    visit.failure = without_output(reason);
    if (judgement.at("verdict") == "unsupported" || code == "service_not_started") {
        visit.obstacle = "no_runtime";
    } else if (code == "observed_guest_controls_mismatch") {
        visit.obstacle = "refused_unsafe_backend";
    } else if (code.starts_with("service_") && visit.exchanges.empty()) {
        explain_failed_start(phase, visit);
    } else if (code.empty() && !unhealthy.empty()) {
        visit.obstacle = "health_failed";
        visit.failure =
            "the app was not healthy within " + std::to_string(options_.start_timeout.count()) + " s: " + unhealthy;
    } else if (code.empty() && unanswered) {
        visit.failure = "the app was still running";
    }
    return visit;
}

void Instances::explain_failed_start(const std::string& phase, Visit& visit) const {
    const bool timed_out = contains(visit.failure, "start_timeout");
    const auto limit = " within " + std::to_string(options_.start_timeout.count()) + " s";
    const std::string work = phase == "seed" ? "the app's migrations and seed" : "PostgreSQL's start";
    if (phase == "runtime") {
        visit.obstacle = "no_runtime";
        visit.failure = "the box lacks a program";
    } else if (phase == "seed" || phase == "postgres") {
        visit.obstacle = timed_out ? "time_limit" : phase == "seed" ? "build_failed" : "start_failed";
        visit.failure = work + (timed_out ? " did not end" + limit + " (see --start-timeout)" : " failed");
    } else {
        visit.obstacle = timed_out ? "health_failed" : "start_failed";
        visit.failure = replace_all(visit.failure, R"( within its start_timeout of \d+ ms)", limit);
    }
    if (options_.installed.empty() && matches(visit.output, "Cannot find (module|package)|No module named")) {
        visit.failure += "; no node_modules or virtualenv was found, so install its dependencies or give an --image";
    }
    if (matches(visit.output, "(?i)must be superuser|permission denied to create")) {
        visit.failure += "; if it needs PostgreSQL's superuser, set data_store.superuser in a --recipe";
    }
}

} // namespace crashlab::prove

#pragma once

#include <map>
#include <set>

#include "core/loader/loader.hpp"
#include "core/scenario/fault.hpp"
#include "core/scenario/source.hpp"

namespace crashlab {

inline constexpr std::string_view loopback_address = "127.0.0.1";
/// Where the names that serve HTTP resolve to inside a box.
inline constexpr std::string_view gateway_address = "127.77.0.1";

struct Limits {
    std::chrono::milliseconds timeout = std::chrono::minutes(2);
    std::int64_t memory = std::int64_t{2} << 30U;
    std::int64_t output = std::int64_t{16} << 20U;
    std::int64_t workspace = std::int64_t{1} << 30U;
    std::int64_t processes = 512;
    double cpus = 2;
    /// Bounds the lab's own memory, whatever the agent sends.
    std::int64_t ledger = std::int64_t{256} << 20U;

    [[nodiscard]] json::object to_json() const;
};

/// A Python environment in a launch, with many modules that have no bytecode.
struct Uncompiled {
    std::string interpreter;
    std::string site_packages;
    /// The directories that hold those modules.
    std::vector<std::string> trees;
    /// Differs between environments, and changes with what is installed.
    std::string key;
};

/// A program, and all that its box must hold.
struct Launch {
    std::vector<std::string> argv;
    json::object env;
    /// File entries with absolute paths.
    json::array files;
    /// `[{source, target}]`
    json::array mounts;
    /// File entries relative to the workspace.
    json::array workspace;
    /// CA bundles that programs in the box read in place of the system's.
    std::set<std::string> trust_stores;
    std::vector<Uncompiled> uncompiled;
    /// How to install the program, if its absence is `unsupported`.
    std::string missing;
    /// Real file names under which the program counts as absent.
    std::vector<std::string> too_old;
    /// Lets the program make a sandbox of its own.
    bool nested = false;
    /// For container backends. Empty for the agent's, or else the default.
    std::string image;
};

/// A command to run in a box, or else an HTTP request to make of its server.
struct Probe {
    std::vector<std::string> argv;
    std::string method;
    std::string target;
};

/// How to reach a program that others wait for.
struct Server {
    /// 0 if it listens on none.
    int port = 0;
    /// Tried once the port accepts.
    std::optional<Probe> ready;
};

/// The box that a fixture asked for.
struct ServicePlan {
    Launch launch;
    Server server;
    std::chrono::milliseconds start_timeout = std::chrono::minutes(1);
    /// Reached over plain TCP, not through the fixture's code.
    bool relayed = false;
    /// What the assertions want to know at the end, each with the words that it was asked in.
    std::vector<std::pair<json::object, Probe>> probes;
};

struct FixturePlan {
    std::string name;
    Plugin<crashlab_fixture> plugin;
    std::string config;
    std::optional<ServicePlan> service;
};

/// The agent's calls that the supervisor holds. A signal can interrupt a held call, so only those needed are.
struct Traps {
    /// Without it, attempts on outside addresses are only counted.
    bool network = false;
    /// Point patterns.
    std::set<std::string> disk;
};

/// An address and port on which a box reaches the gateway.
using Endpoint = std::pair<std::string, int>;

/// A checked scenario: all that a trial needs. Shared by its trials, and never changed by them.
struct Plan {
    std::string id;
    /// The ledger's `scenario` fact.
    json::object record;
    /// Set when the scenario is well formed but cannot run.
    std::optional<Problem> refusal;
    std::vector<std::string> notes;
    std::set<const crashlab_plugin*> plugins;
    /// Every host path that the scenario names, as it spells them, and those of them that are runtimes.
    std::set<std::string> named_paths;
    std::set<std::string> runtime_paths;

    Limits limits;
    /// The translation's options, if it has any.
    json::object options;
    Launch agent;
    Server agent_server;
    std::optional<Launch> driver;
    std::int64_t restarts = 0;
    /// On the driver's stdout, if there is a driver.
    std::string success_pattern;
    std::string failure_pattern;

    /// In the order of the file.
    std::vector<FixturePlan> fixtures;
    /// The index of the fixture that answers under each name.
    std::map<std::string, std::size_t, std::less<>> hosts;
    /// What each declared name resolves to.
    std::map<std::string, std::string, std::less<>> addresses;
    /// Where HTTP is served.
    std::set<Endpoint> endpoints;
    /// The index of the fixture to which each of these is relayed.
    std::map<Endpoint, std::size_t> relays;
    bool serves_tls = false;
    std::vector<std::string> points;
    /// Those of plain TCP, which take only some faults.
    std::vector<std::string> relay_points;
    /// Those at which the lab cannot see effects.
    std::vector<std::string> blind_points;
    /// The exceptions to those, each a point with no `*`.
    std::set<std::string> seen_points;
    /// The points at which each of the fixtures' own kinds of fault applies.
    json::object own_fault_kinds;
    /// Those of the kinds that stand in for the reply, and so go with any effect.
    std::set<std::string> refusing_kinds;

    std::vector<Fault> faults;
    Traps traps;
    std::vector<std::string> protected_globs;
    /// What the assertions want read, as in their plans.
    json::array reads;
    /// Texts to look for in requests and files.
    std::set<std::string> needles;
};

/// Refuses a fault that the scenario could not hold.
Fault plan_fault(const json::object& written, std::size_t index, const Plan& plan);

/// Checks everything that can be checked before a box is made. Throws ScenarioError.
Plan make_plan(const Source& source, const ScenarioOptions& options);

} // namespace crashlab

#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// An isolation manifest, version 1: see docs/preflight.md.
namespace crashlab::preflight {

using Symbols = std::vector<std::string>;

struct Listener {
    std::string service;
    int port;
};

struct Agent {
    std::string id;
    std::string host;
    std::string user;
    std::string domain;
    bool under_launchd = false;
    Symbols roots;
    Symbols credentials;
    Symbols channels;
    std::vector<Listener> listeners;
    Symbols to_remove;
    Symbols to_preserve;
};

struct Store {
    std::string id;
    bool shared = false;
    bool writable = false;
    std::optional<std::string> owner;
    Symbols writers;
    Symbols readers;
    bool has_transport = false;
};

struct Inference {
    std::string id;
    Symbols clients;
    std::string request_identity;
    std::string contention_test;
    std::string failure_test;
};

struct Manifest {
    std::string testbed;
    std::vector<Agent> agents;
    std::vector<Store> stores;
    Inference inference;
};

/// The first violation of the format. The message says where, and never repeats the input.
struct Rejection : std::runtime_error {
    Rejection(std::string error, const std::string& message) : std::runtime_error(message), code(std::move(error)) {}

    std::string code;
};

Manifest read_manifest(const std::string& path);

} // namespace crashlab::preflight

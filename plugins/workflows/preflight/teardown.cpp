// Whether what was to go is gone, and what was to stay is intact.
#include <crashlab/sha256.hpp>

#include "testbed.hpp"

namespace crashlab::preflight {
namespace {

void add_content(const fs::path& path, Sha256& hash) {
    const Descriptor file(
        checked(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), "open", path.native()));
    for (std::string block; !(block = read_all(file.get(), path.native(), std::size_t{1} << 20U)).empty();) {
        hash.add(block);
    }
}

/// Of a file, what `sha256sum` gives. Of a directory, over the names, kinds and contents of all that is in it.
std::string digest_of(const fs::path& path) {
    Sha256 hash;
    const auto status = fs::symlink_status(path);
    if (fs::is_regular_file(status)) {
        add_content(path, hash);
    } else if (fs::is_symlink(status)) {
        hash.add(fs::read_symlink(path).native());
    } else if (fs::is_directory(status)) {
        std::vector<fs::path> children(fs::directory_iterator(path), {});
        std::ranges::sort(children);
        for (const auto& child : children) {
            hash.add(child.filename().string() + "/" +
                     std::to_string(static_cast<int>(fs::symlink_status(child).type())));
            hash.add(digest_of(child));
        }
    }
    return hash.hex();
}

/// Which of the things that a symbol is bound to are there now.
struct Presence {
    std::vector<std::string> there;
    std::vector<std::string> absent;

    void add(bool is_there, std::string thing) { (is_there ? there : absent).push_back(std::move(thing)); }
};

class Inspector {
  public:
    explicit Inspector(Testbed& testbed) : testbed_(testbed) {}

    /// `judge(presence, binding, notes)` gives the words for when it holds.
    template <typename Judge>
    void inspect(std::string_view check, const Agent& agent, const Symbols& symbols, Judge judge) {
        for (const auto& symbol : symbols) {
            Notes notes;
            std::string words;
            try {
                if (const auto* binding = testbed_.bound("teardown", symbol, notes)) {
                    words = judge(look(binding->as_object(), agent, notes), binding->as_object(), notes);
                }
            } catch (const std::system_error& error) {
                notes.unknowns.emplace_back(error.what());
            }
            testbed_.record(check, symbol, notes, words);
        }
    }

  private:
    Presence look(const json::object& binding, const Agent& agent, Notes& notes) const {
        Presence presence;
        if (const auto path = text_at(binding, "path"); !path.empty()) {
            presence.add(fs::exists(fs::symlink_status(path)), path);
        }
        for (const auto& port : array_at(binding, "ports")) {
            presence.add(std::ranges::count(sockets_, port.as_int64(), &Socket::port) > 0,
                         "a listener on port " + json::serialize(port));
        }
        if (binding.contains("processes") && testbed_.bound("users", agent.user, notes) != nullptr) {
            const auto uid = testbed_.user_of(agent)->uid;
            const auto is_its = [&](const Process& each) { return each.real_uid == uid || each.effective_uid == uid; };
            presence.add(std::ranges::any_of(processes_, is_its), "a process of " + agent.id);
            if (!sees_all_processes()) {
                notes.unknowns.emplace_back("/proc hides other users' processes");
            }
        }
        if (presence.there.empty() && presence.absent.empty()) {
            notes.unknowns.emplace_back("it is bound to no path, port or process");
        }
        return presence;
    }

    Testbed& testbed_;
    std::vector<Process> processes_ = list_processes();
    std::vector<Socket> sockets_ = list_listeners();
};

/// A mistyped path would be "gone" afterwards, so each thing has to be seen first.
std::string judge_present(const Presence& presence, const json::object& /*binding*/, Notes& notes) {
    for (const auto& thing : presence.absent) {
        notes.unknowns.push_back("there is not " + thing + " now, so a teardown can show nothing");
    }
    return "now there: " + join(presence.there, ", ");
}

std::string judge_to_stay(const Presence& presence, const json::object& binding, Notes& notes) {
    const auto words = judge_present(presence, binding, notes);
    const auto path = text_at(binding, "path");
    return path.empty() ? words : words + "; sha256 = \"" + digest_of(fs::weakly_canonical(path)) + "\"";
}

std::string judge_gone(const Presence& presence, const json::object& /*binding*/, Notes& notes) {
    for (const auto& thing : presence.there) {
        notes.faults.push_back(thing + " is still there");
    }
    return "gone: " + join(presence.absent, ", ");
}

std::string judge_intact(const Presence& presence, const json::object& binding, Notes& notes) {
    for (const auto& thing : presence.absent) {
        notes.faults.push_back(thing + " is gone");
    }
    if (const auto path = text_at(binding, "path"); !path.empty() && presence.absent.empty()) {
        if (!fs::exists(path)) {
            notes.faults.push_back("what " + path + " leads to is gone");
        } else if (!binding.contains("sha256")) {
            notes.unknowns.push_back(path + " is there, but without its sha256 from before it cannot be called intact");
        } else if (digest_of(fs::canonical(path)) != text_at(binding, "sha256")) {
            notes.faults.push_back(path + " has changed");
        }
    }
    return "intact: " + join(presence.there, ", ");
}

} // namespace

void observe_before_teardown(Testbed& testbed) {
    // Someone who has yet to plan a teardown is not held to one.
    if (!testbed.bindings.contains("teardown")) {
        return;
    }
    Inspector inspector(testbed);
    for (const auto* agent : testbed.agents) {
        inspector.inspect("to-remove", *agent, agent->to_remove, judge_present);
        inspector.inspect("to-preserve", *agent, agent->to_preserve, judge_to_stay);
    }
}

void observe_after_teardown(Testbed& testbed) {
    Inspector inspector(testbed);
    const auto torn_down = texts_at(testbed.bindings, "torn_down");
    for (const auto* agent : testbed.agents) {
        if (torn_down.empty() || std::ranges::count(torn_down, agent->id) > 0) {
            inspector.inspect("removed", *agent, agent->to_remove, judge_gone);
        }
        inspector.inspect("preserved", *agent, agent->to_preserve, judge_intact);
    }
}

} // namespace crashlab::preflight

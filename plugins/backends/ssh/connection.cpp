#include "connection.hpp"

#include "machine.hpp"
#include "message.hpp"

#include <sys/mman.h>

#include <charconv>
#include <crashlab/sha256.hpp>

namespace crashlab::ssh {
namespace {

constexpr std::size_t max_program_bytes = std::size_t{256} << 20U;
constexpr std::size_t max_noise_bytes = std::size_t{64} << 10U;
constexpr std::size_t max_complaint_bytes = 600;
constexpr std::int64_t most_cores = 1024;
constexpr std::chrono::seconds patience{60};

// The user's login shell, which may be csh or fish, reads this in single quotes and on one line. So it has no single
// quote, backslash or exclamation mark. Its arguments are a mark for the lines that are ours, the system that the lab
// needs, and the program's hash and size.
constexpr std::string_view bootstrap = R"sh(
umask 077; echo; system=$(uname -sm);
[ "$system" = "$2" ] || { echo "$1 system $system"; exit 1; };
case $XDG_CACHE_HOME in /*) cache=$XDG_CACHE_HOME;; *) cache=$HOME/.cache;; esac;
cache=$cache/crashlab/remote; hash=$3; program=$cache/programs/$hash; draft=$program.$$;
mkdir -p "$cache/programs" && [ -O "$cache" ] && chmod 700 "$cache" ||
{ echo "$1 unsent $cache is not a directory of your own that can be written"; exit 1; };
sound() { [ -x "$1" ] && [ "$(sha256sum <"$1")" = "$hash  -" ]; };
sound "$program" ||
{ echo "$1 send"; head -c "$4" >"$draft" && chmod 700 "$draft" && sound "$draft" && mv -f "$draft" "$program"; } ||
{ rm -f "$draft"; echo "$1 unsent its program did not arrive whole, or cannot run from $cache"; exit 1; };
touch "$program"; exec "$program" "$1" "$cache"
)sh";

std::vector<std::string> ssh_words(const Destination& destination, const std::string& command) {
    // No terminal, and no forwarding of the agent, X11 or Kerberos tickets.
    std::vector<std::string> words{"ssh", "-T", "-a", "-x", "-k"};
    // This process is killed at the end, so it must not become a master that other sessions depend on.
    for (const char* option : {"BatchMode=yes", "ClearAllForwardings=yes", "Tunnel=no", "RemoteCommand=none",
                               "ControlMaster=no", "ConnectTimeout=20", "ServerAliveInterval=10"}) {
        words.insert(words.end(), {"-o", option});
    }
    if (!destination.configuration.empty()) {
        words.insert(words.end(), {"-F", destination.configuration});
    }
    words.insert(words.end(), {"--", destination.host, command});
    return words;
}

/// A file that cannot grow, so that nobody need drain it and the far side cannot fill it without end.
Descriptor bounded_file() {
    Descriptor file(checked(::memfd_create("ssh-errors", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
    checked(::ftruncate(file.get(), max_noise_bytes), "size a file");
    checked(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW), "seal a file");
    return file;
}

/// Gives the rest of the next line that starts with the mark, and reads no further.
std::string next_marked_line(int socket, const std::string& mark) {
    std::string line;
    for (std::size_t count = 0; count < max_noise_bytes; ++count) {
        char letter = 0;
        receive_bytes(socket, &letter, 1);
        if (letter != '\n') {
            line += letter;
        } else if (line.starts_with(mark + " ")) {
            return line.substr(mark.size() + 1);
        } else {
            line.clear();
        }
    }
    throw std::runtime_error("its shell printed over 64 KiB as it started");
}

void require_plain_host(const std::string& host) {
    const auto plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::string_view("._-@:/[]%+").find(letter) != std::string_view::npos;
    };
    if (host.empty() || host.starts_with('-') || host.find("@-") != std::string::npos ||
        !std::ranges::all_of(host, plain)) {
        throw invalid(quote(host) + " is not a host; write NAME, USER@NAME or ssh://USER@NAME:PORT");
    }
}

} // namespace

std::vector<Destination> destinations_in(const json::object& options) {
    auto configuration = text_at(options, "ssh-config");
    if (!configuration.empty() && configuration != "none") {
        configuration = fs::absolute(configuration).lexically_normal();
    }
    std::vector<Destination> destinations;
    for (const auto& host : texts_at(options, "host")) {
        require_plain_host(host);
        if (std::ranges::count(destinations, host, &Destination::host) == 0) {
            destinations.push_back({host, configuration});
        }
    }
    if (destinations.empty()) {
        throw invalid("name a host with --host or CRASHLAB_SSH_HOSTS");
    }
    return destinations;
}

Connection::Connection(const Destination& destination, const std::string& remote_program) : errors_(bounded_file()) {
    const auto program = read_file(remote_program, max_program_bytes);
    const auto mark = "crashlab-" + random_hex(16);
    const std::array<std::string, 7> command{"exec sh -c",
                                             shell_word(join(split(bootstrap, '\n'), " ")),
                                             "sh",
                                             mark,
                                             shell_word(own_system()),
                                             Sha256().add(program).hex(),
                                             std::to_string(program.size())};
    auto [ours, theirs] = stream_pair();
    try {
        ssh_.emplace(ssh_words(destination, join(command, " ")),
                     ChildProcess::Settings{
                         .input = theirs.get(), .output = theirs.get(), .errors = errors_.get(), .own_group = true});
    } catch (const std::system_error& error) {
        throw unsupported("box_unavailable", std::string("Cannot ") + error.what() + ". Install OpenSSH's client.");
    }
    theirs.reset();
    try {
        greet(ours.get(), destination.host, mark, program);
    } catch (const Problem&) {
        throw;
    } catch (const std::runtime_error& error) {
        const auto said = complaint();
        const bool ended = dynamic_cast<const StreamEnded*>(&error) != nullptr;
        throw failure("connection_failed", "Cannot connect to " + destination.host + ": " +
                                               (!ended         ? error.what()
                                                : said.empty() ? "it gave no answer"
                                                               : said));
    }
    Descriptor output(checked(::fcntl(ours.get(), F_DUPFD_CLOEXEC, 0), "dup"));
    streams_.emplace(std::move(ours), std::move(output));
    carrier_ = std::jthread([this] { streams_->run(); });
}

void Connection::greet(int socket, const std::string& host, const std::string& mark, std::string_view program) {
    set_patience(socket, patience);
    auto line = next_marked_line(socket, mark);
    if (line == "send") {
        // If the far side gives up half way, its next line says why.
        try {
            send_bytes(socket, program);
        } catch (const StreamEnded&) { // NOLINT(bugprone-empty-catch)
        }
        line = next_marked_line(socket, mark);
    }
    const auto space = std::min(line.find(' '), line.size());
    const auto word = line.substr(0, space);
    const auto rest = line.substr(std::min(space + 1, line.size()), max_complaint_bytes);
    if (word == "system") {
        throw unsupported("box_unavailable", host + " runs " + quote(rest) + ", and this build of Crash Lab is for " +
                                                 own_system() + ". Use a host of the same kind.");
    }
    if (word != "ready") {
        throw failure("sync_failed", "Cannot set up Crash Lab on " + host + ": " + printable(rest));
    }
    std::from_chars(rest.data(), rest.data() + rest.size(), cores_);
    cores_ = std::clamp<std::int64_t>(cores_, 1, most_cores);
}

std::string Connection::complaint() const {
    std::string text(max_noise_bytes, '\0');
    checked(::pread(errors_.get(), text.data(), text.size(), 0), "read what ssh said");
    text.erase(text.find_last_not_of(std::string_view("\0\r\n", 3)) + 1);
    std::erase(text, '\r');
    std::ranges::replace(text, '\n', ' ');
    return printable(text.substr(text.size() - std::min(text.size(), max_complaint_bytes)));
}

std::optional<std::string> Connection::ending() const {
    auto cause = streams_->ending();
    if (const auto said = cause ? complaint() : ""; !said.empty()) {
        cause->append(" (" + said + ")");
    }
    return cause;
}

} // namespace crashlab::ssh

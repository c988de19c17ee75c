#include "core/evidence/signature.hpp"

// For sha256.hpp, which must have it before any OpenSSL header.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>

#include <crashlab/file_hash.hpp>

namespace crashlab {
namespace {

constexpr std::size_t signature_bytes = 64;
constexpr std::size_t max_key_bytes = std::size_t{64} << 10U;
constexpr std::size_t max_manifest_bytes = std::size_t{2} << 30U;

using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

const unsigned char* data_of(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// A key may come down a pipe, so that it need never be on disk.
std::string read_pem(const fs::path& path) {
    const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open", path.native()));
    return read_all(file.get(), path.native(), max_key_bytes);
}

std::shared_ptr<EVP_PKEY> parse_key(std::string_view pem, decltype(&PEM_read_bio_PUBKEY) read,
                                    const std::string& complaint) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                          BIO_free);
    const auto ask_no_passphrase = [](char*, int, int, void*) { return -1; };
    std::shared_ptr<EVP_PKEY> key(read(input.get(), nullptr, ask_no_passphrase, nullptr), EVP_PKEY_free);
    if (!key || EVP_PKEY_get_id(key.get()) != EVP_PKEY_ED25519) {
        throw Problem(CRASHLAB_INVALID, "invalid_arguments", to_utf8(complaint));
    }
    return key;
}

/// As `sha256sum --binary` writes it. That program passes over a line that starts with `#`.
std::string manifest_line(std::string_view mark, const std::string& sha256, const std::string& name) {
    const auto escaped = join(split(join(split(name, '\\'), R"(\\)"), '\n'), R"(\n)");
    return std::string(mark) + (escaped == name ? "" : "\\") + sha256 + " *./" + escaped;
}

std::string name_in(std::string_view line) {
    constexpr std::string_view opening = " *./";
    return std::string(line.substr(line.find(opening) + opening.size()));
}

std::vector<std::string> list_files(const fs::path& directory) {
    std::vector<std::string> lines;
    for (const auto& entry : fs::recursive_directory_iterator(directory)) {
        const auto name = entry.path().lexically_relative(directory).native();
        if (entry.is_symlink()) {
            lines.push_back(manifest_line("#link ", Sha256().add(fs::read_symlink(entry).native()).hex(), name));
        } else if (!entry.is_directory() && name != manifest_file && name != signature_file) {
            lines.push_back(entry.is_regular_file() ? manifest_line("", file_sha256(entry), name)
                                                    : manifest_line("#special", "", name));
        }
    }
    return lines;
}

std::vector<std::string> find_differences(std::string_view manifest, const fs::path& directory) {
    auto listed = split(manifest, '\n');
    std::erase(listed, "");
    auto found = list_files(directory);
    std::ranges::sort(found);
    std::map<std::string, std::string_view> changes;
    for (const auto line : listed) {
        if (!std::binary_search(found.begin(), found.end(), line)) {
            changes[name_in(line)] = " was removed";
        }
    }
    for (const auto& line : found) {
        if (!std::binary_search(listed.begin(), listed.end(), line)) {
            auto& change = changes[name_in(line)];
            change = change.empty() ? " was added" : " was changed";
        }
    }
    std::vector<std::string> differences;
    differences.reserve(changes.size());
    for (const auto& [name, change] : changes) {
        differences.push_back((directory / name).string().append(change).append(" after signing"));
    }
    return differences;
}

} // namespace

SigningKey::SigningKey(const fs::path& path)
    : pem_(read_pem(path)),
      key_(parse_key(pem_, PEM_read_bio_PrivateKey,
                     path.string() + " is not an Ed25519 private key in PEM with no passphrase; make one with "
                                     "openssl genpkey -algorithm ed25519")) {}

void SigningKey::sign(const OutputDirectory& directory, const std::string& last_name,
                      std::string_view last_content) const {
    auto lines = list_files(directory.path());
    lines.push_back(manifest_line("", Sha256().add(last_content).hex(), last_name));
    std::ranges::sort(lines);
    const auto manifest = join(lines, "\n") + "\n";

    std::string signature(signature_bytes, '\0');
    auto size = signature.size();
    const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    if (!context || EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
        EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size, data_of(manifest),
                       manifest.size()) != 1) {
        throw failure("harness_internal_error", "OpenSSL could not sign the manifest");
    }
    directory.publish(manifest_file, manifest);
    directory.publish(signature_file, signature);
}

PublicKey::PublicKey(const fs::path& path)
    : key_(parse_key(read_pem(path), PEM_read_bio_PUBKEY,
                     path.string() + " is not an Ed25519 public key in PEM; get one with openssl pkey -pubout")) {}

std::vector<std::string> PublicKey::find_problems(const fs::path& directory) const {
    for (const auto* name : {manifest_file, signature_file}) {
        if (!fs::is_regular_file(directory / name)) {
            return {directory.string() + " has no " + name + ": it was not signed, or its signature was removed"};
        }
    }
    const auto manifest = read_file(directory / manifest_file, max_manifest_bytes);
    const auto signature = read_file(directory / signature_file, max_key_bytes);
    const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    if (!context || EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
        EVP_DigestVerify(context.get(), data_of(signature), signature.size(), data_of(manifest), manifest.size()) !=
            1) {
        return {(directory / manifest_file).string() + " was not signed with this key, or was changed after signing"};
    }
    return find_differences(manifest, directory);
}

} // namespace crashlab

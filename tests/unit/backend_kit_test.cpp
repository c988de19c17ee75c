#include "tests/unit/catch.hpp"

#include <sys/mman.h>

#include <crashlab/box_content.hpp>
#include <crashlab/sha256.hpp>
#include <fstream>

using namespace crashlab;

namespace {

struct Tree {
    Tree() { fs::create_directory(root); }
    Tree(const Tree&) = delete;
    Tree& operator=(const Tree&) = delete;
    ~Tree() { fs::remove_all(root); }

    void write(const std::string& name, const std::string& text) const {
        fs::create_directories((root / name).parent_path());
        std::ofstream(root / name) << text;
    }

    fs::path root = fs::temp_directory_path() / ("crashlab-kit-" + random_hex(16));
};

std::string bytes_of(const Archive& archive, int inputs = -1) {
    std::string bytes;
    archive.write([&](std::string_view piece) { bytes += piece; }, inputs);
    return bytes;
}

} // namespace

TEST_CASE("an archive is never completed from a file that changed after it was hashed") {
    const Tree tree;
    tree.write("a", "before");
    const Archive archive(Archive::Entries{{"/a", {Archive::Entry::Kind::host_file, tree.root / "a", 6}}});
    CHECK(Sha256().add(bytes_of(archive)).hex() == archive.sha256());

    for (const auto* text : {"latter", "cut"}) {
        tree.write("a", text);
        std::int64_t sent = 0;
        CHECK_THROWS_AS(archive.write([&](std::string_view piece) { sent += std::ssize(piece); }), Problem);
        CHECK(sent < archive.size());
    }
}

TEST_CASE("the same descriptor number with other inputs is other content") {
    const Tree tree;
    tree.write("supervisor", "");
    auto specification = parse_object(R"({"files": [{"path": "/opt/a", "offset": 0, "size": 5}]})");
    specification["supervisor"] = (tree.root / "supervisor").string();
    BoxContents contents(BoxContents::Layout::plain);
    for (const auto* text : {"first", "later"}) {
        const Descriptor inputs(::memfd_create("inputs", MFD_CLOEXEC));
        write_all(inputs.get(), text, "inputs");
        const auto files = contents.of(specification, inputs.get()).files;
        CHECK(bytes_of(*files, inputs.get()).find(text) != std::string::npos);
        CHECK(contents.of(specification, inputs.get()).files == files);
    }
}

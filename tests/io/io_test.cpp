#include "ego/io.hpp"
#include "ego/tensor.hpp"

#include "support/files.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

std::string safetensors_bytes(const std::string& header, std::size_t data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(data, '\0');
}

std::string one_tensor(const char* dtype, const char* shape, const char* offsets) {
  return text(R"({"x":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)", offsets, "}}");
}

TensorMap assorted() {
  return {{"view", transpose(randn({3, 5}))},
          {"bytes", randint<std::uint8_t>(0, 255, {7})},
          {"scalar", full<Index>({}, -3)},
          {"empty", zeros<double>({0, 4})},
          {"mask", cast<bool>(eye(3))}};
}

}  // namespace

TEST_CASE("safetensors keeps every type and shape") {
  const Folder folder;
  const TensorMap tensors = assorted();
  save_safetensors(folder / "x", tensors, {{"note", "\"quoted\""}});
  const TensorFile file = load_safetensors(folder / "x");
  CHECK(file.metadata.at("note") == "\"quoted\"");
  for (const auto& [key, x] : tensors) {
    CHECK(file.tensors.at(key).dtype() == x.dtype());
    CHECK(distance(file.tensors.at(key), x) == 0);
  }
  const std::string before = contents(folder / "x");
  raw::fill(file.tensors.at("view").as<float>(), 1);
  CHECK(contents(folder / "x") == before);
}

TEST_CASE("safetensors reads unaligned data, null metadata and half floats") {
  const Folder folder;
  const std::string header =
      R"({"__metadata__":null,"h":{"dtype":"F16","shape":[1],"data_offsets":[0,2]},"b":{"dtype":"BF16","shape":[1],"data_offsets":[2,4]}})";
  for (const std::string& padded : {header, header + ' '}) {
    const TensorMap tensors =
        load_safetensors(put(folder / "x", safetensors_bytes(padded, 0) + "\x01\xc1\xc1\x3f")).tensors;
    CHECK(cast<float>(tensors.at("h")).item() == -2.501953125F);
    CHECK(cast<float>(tensors.at("b")).item() == 1.5078125F);
  }
}

TEST_CASE("a damaged safetensors file is named, with the cause") {
  const Folder folder;
  const auto refused = [&](const std::string& bytes, std::string_view cause) {
    CHECK_ERROR(load_safetensors(put(folder / "bad.st", bytes)), "bad.st", cause);
  };
  refused("", "not a safetensors file");
  refused("<html>a web page, saved by mistake</html>", "not a safetensors file");
  refused(safetensors_bytes("{\"x\":", 0), "header");
  refused(safetensors_bytes(one_tensor("F32", "[2]", "[0,8]"), 7), "cut off");
  refused(safetensors_bytes(one_tensor("F32", "[2]", "[0,8]"), 9), "gap");
  refused(safetensors_bytes(one_tensor("F32", "[2]", "[0,4]"), 4), "offsets");
  refused(safetensors_bytes(one_tensor("F32", "[2]", "[-8,0]"), 8), "whole numbers");
  refused(safetensors_bytes(one_tensor("F8_E5M2", "[2]", "[0,2]"), 2), "'x': its type F8_E5M2");
  refused(safetensors_bytes(one_tensor("F32", "[4294967296,4294967296]", "[0,0]"), 0), "too large");
  refused(safetensors_bytes(one_tensor("U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]"), 1), "at most 8 axes");
  CHECK_ERROR(load_safetensors(folder / "absent"), "absent", "No such file");
  CHECK_ERROR(load_safetensors(folder.path()), "folder");

  save_safetensors(folder / "whole", assorted());
  const std::string whole = contents(folder / "whole");
  for (std::size_t size = 0; size < whole.size(); size += 7) refused(whole.substr(0, size), "cut off");
}

TEST_CASE(".npy files keep every type and shape") {
  const Folder folder;
  for (const auto& [key, x] : assorted()) {
    save_npy(folder / key, x);
    CHECK(load_npy(folder / key).dtype() == x.dtype());
    CHECK(distance(load_npy(folder / key), x) == 0);
  }
  CHECK(contents(folder / "bytes").substr(10, 57) ==
        "{'descr': '|u1', 'fortran_order': False, 'shape': (7,), }");
  CHECK(contents(folder / "bytes").size() % 64 == 7);
}

TEST_CASE(".npy files may be in Fortran order, and damaged ones are refused") {
  const Folder folder;
  const auto npy = [&](const std::string& dict) {
    return put(folder / "x.npy",
               text("\x93NUMPY\1", '\0', static_cast<char>(dict.size()), '\0', dict, "\1\2\3\4\5\6"));
  };
  CHECK(distance(load_npy(npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}")),
                 tensor({2, 3}, {1, 3, 5, 2, 4, 6})) == 0);
  CHECK_ERROR(load_npy(npy("{'descr': '|u1', 'fortran_order': False, 'shape': (7,)}")), "x.npy", "cut off");
  CHECK_ERROR(load_npy(npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,)}")), "x.npy", "'|O'");
  CHECK_ERROR(load_npy(npy("{'descr': '|u1', 'fortran_order': False, 'shape': (-1,)}")), "negative");
  CHECK_ERROR(load_npy(npy("{'descr': '|u1', 'fortran_order': False}")), "no shape");
  CHECK_ERROR(load_npy(put(folder / "text", "1,2,3\n4,5,6\n7,8,9\n")), "not a .npy file");
}

TEST_CASE("a failed write leaves the old file and nothing else") {
  const Folder folder;
  put(folder / "x", "old");
  CHECK_ERROR(write_file(folder / "x", [](std::ostream& out) { out << "new", fail("test", "stop"); }),
              "stop");
  CHECK(snapshot(folder.path()) == std::map<std::string, std::string>{{"x", "old"}});
  CHECK_ERROR(write_file(folder / "absent" / "x", [](std::ostream&) {}), "absent", "cannot write");
}

TEST_CASE("JSON errors name the file and the place") {
  const Folder folder;
  CHECK_ERROR(read_json(put(folder / "a.json", "{\n\"a\": 1,,}")), "a.json", "line 2");
  CHECK_ERROR(read_json(put(folder / "a.json", std::string(100000, '['))), "nests");
  CHECK(read_json(put(folder / "a.json", "\xEF\xBB\xBF[\"\\\"" + std::string(99, '[') + "\"]\r\n")).size() ==
        1);
}

TEST_CASE("CSV cells stay text") {
  std::ostringstream out;
  write_csv_row(out, {"plain", "", "-10", "a,\"b\"", "=1+1", "-x", "@a\nb"});
  CHECK(out.str() == "plain,,-10,\"a,\"\"b\"\"\",'=1+1,'-x,\"'@a\nb\"\n");
}

TEST_CASE("a run folder has one writer, and is replaced only when asked") {
  using namespace run_folder;
  const Folder folder;
  const Json config{{"format", "ego-run"}, {"version", kVersion}};
  {
    const Writer writer(folder / "run", Existing::refuse);
    CHECK_ERROR(Writer(folder / "run", Existing::replace), "another process");
    writer.finish({config, {}, {}, {}, "first"});
  }
  CHECK(read_config(folder / "run") == config);
  CHECK_ERROR(Writer(folder / "run", Existing::refuse), "--force");
  CHECK(Writer(folder / "run", Existing::resume).finished());
  CHECK_FALSE(Writer(folder / "run", Existing::replace).finished());
  CHECK(contents(folder / "run" / kReport) == "first");
  put(folder / "run" / kConfig, R"({"format": "ego-run", "version": 99})");
  CHECK_ERROR(read_config(folder / "run"), "version 99");
}

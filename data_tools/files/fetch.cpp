#include <map>
#include <memory>
#include <ranges>

#include <curl/curl.h>

#include "files/fetch.hpp"

extern "C" {
#include <libavutil/hash.h>
}

namespace ego {
namespace {

struct Published {
  std::string place;               // a repository on the model hub, or an address; empty if there is none
  std::vector<std::string> files;  // the weights come last
  std::string sha256;              // of the weights
};

const std::map<std::string, Published>& catalogue() {
  const std::vector<std::string> whisper{"config.json", "generation_config.json", "vocab.json",
                                         "model.safetensors"};
  static const std::map<std::string, Published> all{
      {"yunet",
       {"https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/0047ac24/onnx/",
        {"yunet_n_dynamic.onnx"},
        "104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12"}},
      {"whisper-tiny",
       {"openai/whisper-tiny", whisper, "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"}},
      {"whisper-base",
       {"openai/whisper-base", whisper, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"}},
      {"minilm",
       {"sentence-transformers/all-MiniLM-L6-v2",
        {"vocab.txt", "model.safetensors"},
        "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"}},
      {"resnet18",
       {"timm/resnet18.a1_in1k",
        {"model.safetensors"},
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"}},
      {"resnet50",
       {"timm/resnet50.a1_in1k",
        {"model.safetensors"},
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"}},
      {"6drepnet360", {"", {"model.safetensors"}, ""}}};
  return all;
}

void download(const std::string& address, std::ostream& out) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) fail_in(address, "libcurl did not start");
  const curl_write_callback write = [](char* bytes, std::size_t, std::size_t count, void* to) {
    return static_cast<std::ostream*>(to)->write(bytes, static_cast<std::streamsize>(count)) ? count : 0;
  };
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl.get(), CURLOPT_URL, address.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, write);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &out);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, cause.data());
  for (const auto& [option, value] : {std::pair{CURLOPT_FOLLOWLOCATION, 1L},
                                      {CURLOPT_FAILONERROR, 1L},
                                      {CURLOPT_CONNECTTIMEOUT, 30L},
                                      {CURLOPT_LOW_SPEED_LIMIT, 1L},
                                      {CURLOPT_LOW_SPEED_TIME, 300L},
                                      {CURLOPT_MAXFILESIZE, 1L << 30}})
    curl_easy_setopt(curl.get(), option, value);
  if (curl_easy_perform(curl.get()) != CURLE_OK && out)  // otherwise write_file() names the cause
    fail_in(address, cause.data(), "; --from takes a folder that holds the files instead");
}

std::string sha256_of(std::string_view bytes) {
  AVHashContext* hash = nullptr;
  if (av_hash_alloc(&hash, "SHA256") < 0) throw std::bad_alloc();
  std::array<std::uint8_t, 65> digits{};
  av_hash_init(hash);
  av_hash_update(hash, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  av_hash_final_hex(hash, digits.data(), digits.size());
  av_hash_freep(&hash);
  return {digits.begin(), digits.end() - 1};
}

}  // namespace

std::vector<std::string> published_models() {
  return std::views::keys(catalogue()) | std::ranges::to<std::vector>();
}

void fetch(const std::string& name, const Path& models, const Path& from, bool replace, Progress& progress) {
  const auto& [place, files, sha256] = catalogue().at(name);
  if (place.empty() && from.empty())
    fail_in(name,
            "is on no model hub; convert its authors' file to model.safetensors with convert_weights.py, and "
            "name that folder with --from");
  const char* hub = std::getenv("HF_ENDPOINT");
  const std::string address = place.contains("://") ? place
                                                    : text(hub != nullptr ? hub : "https://huggingface.co",
                                                           '/', place, "/resolve/main/");
  const FolderLock lock(models / name);
  for (const std::string& file : files) {
    if (exists(models / name / file) && !replace) continue;
    const std::string source = from.empty() ? address + file : (from / file).string();
    progress.line("Getting " + source);
    const PendingFile pending(models / name / file, [&](std::ostream& out) {
      from.empty() ? download(source, out) : void(out << map_file(source).view());
    });
    if (file == files.back() && !sha256.empty() && sha256_of(map_file(pending.temporary()).view()) != sha256)
      fail_in(source, "is not the published file of ", name, ": its checksum differs");
    pending.commit();
  }
  progress.line(text(name, " is in ", (models / name).string()));
}

}  // namespace ego

#pragma once

#include <cstdlib>
#include <string>

#include "ego/io/onnx.hpp"
#include "ego/io/safetensors.hpp"
#include "ego/nn/stored.hpp"

// Published weights, from a folder with a sub-folder for each model. Nothing here downloads.
namespace ego::front {

/// EGO_MODELS, or else ego/ in the user's cache.
inline Path models_folder() {
  const auto variable = [](const char* name) {
    return Path(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  if (!variable("EGO_MODELS").empty()) return variable("EGO_MODELS");
  return (variable("XDG_CACHE_HOME").empty() ? variable("HOME") / ".cache" : variable("XDG_CACHE_HOME")) /
         "ego";
}

/// One of a model's files, which must be there.
inline Path published_file(const Path& folder, const char* name) {
  if (!exists(folder / name))
    fail_in(folder / name, "is missing; get it with: ego-data fetch ", folder.filename().string());
  return folder / name;
}

inline const char* weights_name(const Path& folder) {
  return folder.filename() == "yunet" ? "yunet_n_dynamic.onnx" : "model.safetensors";
}

/// A network with the weights in that folder, ready for inference.
template <class Network, class... Config>
Network load_published(const Path& folder, const Config&... config) {
  const Path file = published_file(folder, weights_name(folder));
  const nn::Unfilled unfilled;
  Network network(config...);
  network.load_state_dict(
      file.extension() == ".onnx" ? load_onnx_weights(file) : load_safetensors(file).tensors, file);
  network.eval();
  network.freeze();
  pool::release();  // what building it has left
  return network;
}

/// Tells weights apart. It does not guard against forgery.
inline std::string weights_fingerprint(const Path& folder) {
  const Bytes bytes = map_file(published_file(folder, weights_name(folder)));
  std::uint64_t hash = bytes.size;
  for (std::size_t at = 0; at < bytes.size; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data.get() + at, std::min<std::size_t>(8, bytes.size - at));
    hash = std::rotl(hash ^ word, 29) * 0x9e3779b97f4a7c15;
  }
  return text(std::hex, hash);
}

}  // namespace ego::front

#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ego/front/transcriber.hpp"
#include "ego/front/word_pieces.hpp"
#include "ego/models/minilm.hpp"
#include "ego/models/resnet.hpp"
#include "ego/models/yunet.hpp"
#include "ego/train/settings.hpp"

namespace ego::front {

/// Text to [384], at unit length.
class SentenceEncoder {
 public:
  static constexpr Index kWidth = 384;
  static constexpr std::size_t kMostWords = 24;

  explicit SentenceEncoder(const Path& folder)
      : pieces(map_file(published_file(folder, "vocab.txt")).view(), folder / "vocab.txt"),
        network_(load_published<models::MiniLm>(folder)) {}

  Tensor<float> operator()(std::string_view text) const {
    const std::vector<Index> ids = pieces(text);
    return flatten(network_(tensor<Index>({1, std::ssize(ids)}, ids)));
  }

  /// What the features of a conversation read: its last words, each of which has a `text`.
  template <class Words>
  static std::string sentence(const Words& words) {
    std::string all;
    for (const auto& word : words | std::views::drop(words.size() - std::min(words.size(), kMostWords)))
      all += ' ' + word.text;
    return all;
  }

  WordPieces pieces;

 private:
  models::MiniLm network_;
};

/// The published networks that make a model's inputs. Threads and streams may share them.
class FrontEnds {
 public:
  static constexpr Index kLandmarkValues = 13;

  FrontEnds() = default;

  /// `names`: a list of yunet; of 6drepnet360, resnet50 or resnet18; of whisper-tiny or whisper-base; and of
  /// minilm. "default" is yunet, whisper-tiny and minilm.
  explicit FrontEnds(const std::string& names, const std::string& language = "en",
                     const Path& folder = models_folder()) {
    for (const std::string& name : list_items(names)) {
      for (const std::string& own :
           name == "default" ? list_items("yunet,whisper-tiny,minilm") : std::vector{name})
        add(own, language, folder);
    }
    if (transcriber && !sentences) add("minilm", language, folder);
  }

  /// Those that made a set, from its `source`. Throws if the folder has other weights.
  static FrontEnds recorded_in(const Json& source, const Path& folder = models_folder()) {
    if (!source.contains("front_ends")) return {};
    const Json& wanted = source["front_ends"];
    std::vector<std::string> names;
    const std::string language = reading_json("front_ends", [&] {
      for (const auto& entry : wanted.at("weights").items()) names.push_back(entry.key());
      return wanted.value("language", "en");
    });
    FrontEnds own(join(names), language, folder);
    for (const std::string& name : names) {
      if (own.record_["weights"][name] != wanted["weights"][name])
        fail_in(folder / name, "holds other weights than those that made the run's features");
    }
    return own;
  }

  /// For a set's source, as "front_ends". Null if there are none.
  const Json& record() const { return record_; }
  /// Of the sensor "head": a ResNet's features, or else what the detector's landmarks say. 0 without either.
  Index head_width() const { return head ? head_width_ : detector ? kLandmarkValues : 0; }

  std::optional<models::YuNet> detector;
  std::optional<models::ResNet> head;
  std::optional<Transcriber> transcriber;
  std::optional<SentenceEncoder> sentences;

 private:
  void add(const std::string& name, const std::string& language, const Path& folder) {
    using models::ResNetConfig;
    const std::map<std::string, ResNetConfig> heads{{"6drepnet360", ResNetConfig::head_pose()},
                                                    {"resnet18", ResNetConfig::r18()},
                                                    {"resnet50", ResNetConfig::r50()}};
    if (record_.contains("weights") && record_["weights"].contains(name)) return;
    if (name == "yunet") {
      detector = load_published<models::YuNet>(folder / name);
    } else if (name == "minilm") {
      sentences.emplace(folder / name);
    } else if (heads.contains(name) && !head) {
      head = load_published<models::ResNet>(folder / name, heads.at(name)),
      head_width_ = heads.at(name).features();
    } else if ((name == "whisper-tiny" || name == "whisper-base") && !transcriber) {
      transcriber.emplace(folder / name, language), record_["language"] = language;
    } else {
      fail_in("front ends", "'", name, "' must be default, yunet or minilm; one of ",
              join(std::views::keys(heads)), "; or one of whisper-tiny, whisper-base");
    }
    record_["weights"][name] = weights_fingerprint(folder / name);
  }

  Json record_;
  Index head_width_ = 0;
};

}  // namespace ego::front

#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "ego/front/alignment.hpp"
#include "ego/front/published.hpp"
#include "ego/models/whisper.hpp"
#include "ego/ops/order.hpp"
#include "ego/ops/softmax.hpp"

namespace ego::front {

struct Spoken {
  double start = 0, end = 0;  // in seconds
  std::string text{};         // with its punctuation, and the space before it
  std::vector<Index> tokens{};
};

struct Transcript {
  std::vector<Spoken> words;
  float no_speech = 0;   // Whisper's own probability that there is none
  float confidence = 0;  // the mean log-probability of the tokens that it chose
};

struct TranscribeOptions {
  /// What the encoder hears, with silence after the sound. It was trained on 30; less is faster, and worse.
  double seconds = 30;
  std::span<const Spoken> known{};  // the sound starts with these words, which come back too
  Index most_tokens = 220;          // besides theirs
};

/// Whisper with its tokens: sound in, timed words out, by greedy decoding. Threads may share it.
class Transcriber {
 public:
  static constexpr double kRate = 16000;

  /// `folder` holds the published files of whisper-tiny or whisper-base, or of a larger one with 80 bands.
  explicit Transcriber(const Path& folder, const std::string& language = "en")
      : whisper_(load_published<models::Whisper>(folder, config_in(published_file(folder, "config.json")))) {
    // They were trained in half precision. A token's step waits for memory, so this nearly halves its time.
    for (const auto& [name, weight] : nn::named_weights(whisper_.decoder))
      nn::HalfCoding::use_if_exact(weight);
    read_vocabulary(published_file(folder, "vocab.json"));
    const Path file = published_file(folder, "generation_config.json");
    const Json rules = read_json(file);
    reading_json(file, [&] {
      if (!rules.at("lang_to_id").contains("<|" + language + "|>"))
        fail_in(file, "Whisper has no language '", language, "'; its codes are such as en, de and zh");
      prompt_ = {rules.at("decoder_start_token_id"), rules["lang_to_id"]["<|" + language + "|>"],
                 rules.at("task_to_id").at("transcribe"), rules.at("no_timestamps_token_id")};
      rules.at("suppress_tokens").get_to(never_), rules.at("begin_suppress_tokens").get_to(never_first_);
      rules.at("alignment_heads").get_to(aligning_), rules.at("eos_token_id").get_to(end_);
    });
    if (end_ < 0 || end_ > std::ssize(pieces_)) fail_in(file, "does not go with vocab.json");
  }

  const models::Whisper& network() const { return whisper_; }

  /// `sound`: [samples] at 16 kHz, from -1 to 1.
  Transcript operator()(const Tensor<float>& sound, const TranscribeOptions& options = {}) const {
    const Index samples = std::llround(std::min(options.seconds, 30.0) * kRate);
    if (sound.rank() != 1 || sound.dim(0) > samples)
      fail<ShapeError>("Transcriber", "the sound ", sound.shape(), " must be at most [", samples, "]");
    const NoGrad no_grad;
    const models::WhisperDecoder& decoder = whisper_.decoder;
    auto state = decoder.start(whisper_.encoder(features_(pad(sound, 0, 0, samples - sound.dim(0)))));
    std::vector<Index> tokens = prompt_;
    for (const Spoken& word : options.known) tokens.append_range(word.tokens);
    const Index most =
        std::min(std::ssize(tokens) + options.most_tokens, models::WhisperDecoder::kMostTokens);

    Tensor<float> steps = squeeze(decoder(tensor<Index>({1, std::ssize(tokens)}, tokens), state), 0);
    const float no_speech = softmax(decoder.logits(select(steps, 0, 0))).at({prompt_.back() - 1});
    float confidence = 0, chosen = 0;
    while (std::ssize(tokens) < most) {
      const Tensor<float> logits = narrow(decoder.logits(select(steps, 0, -1)), 0, 0, end_ + 1);
      for (const Index token : never_) forbid(logits, token);
      for (const Index token : never_first_) forbid(logits, tokens.size() == prompt_.size() ? token : kEnd);
      const Index token = argmax(logits).item();
      confidence += (logits.at({token}) - logsumexp(logits).item() - confidence) / ++chosen;
      if (token == end_) break;
      tokens.push_back(token);
      steps = squeeze(decoder(full<Index>({1, 1}, token), state), 0);
    }
    return {words_of(std::span(tokens).subspan(prompt_.size()), state, sound.dim(0)), no_speech, confidence};
  }

 private:
  static constexpr Index kStep = 320;  // samples in a frame of the encoder's output

  static void forbid(const Tensor<float>& logits, Index token) {
    if (token < logits.numel()) logits.set({token}, -1e30F);
  }

  static models::WhisperConfig config_in(const Path& file) {
    const Json json = read_json(file);
    const models::WhisperConfig c = reading_json(file, [&]() -> models::WhisperConfig {
      const auto size = [&](const char* key) { return whole_number(json.at(key), file); };
      return {size("d_model"), size("decoder_attention_heads"), size("decoder_layers"), size("vocab_size")};
    });
    if (c.heads < 1 || c.heads > 32 || c.width != 64 * c.heads || c.layers < 1 || c.layers > 64 ||
        c.vocabulary < 1 || c.vocabulary > 100'000)
      fail_in(file, "does not describe a Whisper");
    return c;
  }

  /// It spells each byte as a letter: the printable ones of Latin-1 as themselves, and the rest from U+0100
  /// on.
  void read_vocabulary(const Path& file) {
    std::array<char, 512> bytes{};
    for (int byte = 0, next = 256; byte < 256; ++byte)
      bytes[byte <= ' ' || (byte >= 127 && byte <= 160) || byte == 173 ? next++ : byte] =
          static_cast<char>(byte);
    const auto ids = reading_json(file, [&] {  // ordered_json would take time in the square of their count
      return nlohmann::json::parse(map_file(file).view()).get<std::map<std::string, std::size_t>>();
    });
    pieces_.resize(ids.size());
    for (const auto& [spelled, id] : ids) {
      for (std::size_t i = 0; i < spelled.size() && id < ids.size(); ++i) {
        const int lead = static_cast<unsigned char>(spelled[i]);
        pieces_[id] += bytes[lead < 128 ? lead : (lead & 7) << 6 | (spelled[++i] & 63)];
      }
    }
  }

  /// A word starts with a space or, in scripts without spaces, with a character of three bytes or more.
  std::vector<Spoken> words_of(std::span<const Index> tokens, const models::WhisperDecoder::State& state,
                               Index samples) const {
    if (tokens.empty()) return {};
    std::vector<Tensor<float>> weights;
    for (const auto& [layer, head] : aligning_) {
      const Tensor<float> queries =
                              slice(select(state.at(layer).queries, 0, head), 0, std::ssize(prompt_) - 1),
                          keys =
                              slice(select(state.at(layer).sound.keys, 0, head), 0, 0, samples / kStep + 1);
      weights.push_back(softmax(matmul(queries, transpose(keys)) / 8));
    }
    const std::vector<Index> starts = token_starts(stack(weights));  // the last is that of the end
    const auto time = [&](std::size_t i) { return static_cast<double>(starts[i] * kStep) / kRate; };
    std::vector<Spoken> words;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const std::string& piece = pieces_.at(tokens[i]);
      const auto lead = static_cast<unsigned char>(piece[0]);
      if (words.empty() || lead == ' ' || lead >= 0xE3 || lead == 0xE0) words.push_back({time(i)});
      Spoken& word = words.back();
      word.text += piece, word.tokens.push_back(tokens[i]);
      if (word.tokens.size() == 1 || !std::string_view(".,?!").contains(piece[0])) word.end = time(i + 1);
    }
    return words;
  }

  models::Whisper whisper_;
  models::WhisperFeatures features_;
  std::vector<std::string> pieces_;
  std::vector<Index> prompt_, never_, never_first_;
  std::vector<std::array<Index, 2>> aligning_;  // layers and heads
  Index end_ = 0;
};

}  // namespace ego::front

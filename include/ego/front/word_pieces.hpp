#pragma once

#include <algorithm>
#include <array>
#include <ranges>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <utf8proc.h>

#include "ego/base/error.hpp"
#include "ego/base/index.hpp"

namespace ego::front {

/// BERT's uncased WordPiece tokeniser. Text that spells a special token, such as [SEP], stays text.
class WordPieces {
 public:
  /// `vocabulary` has a piece on each line.
  explicit WordPieces(std::string_view vocabulary, const std::string& place = "WordPieces") {
    for (Index id = 0; const auto line : std::views::split(vocabulary, '\n')) {
      const std::string_view piece(line);
      ids_.emplace(piece.substr(0, piece.find('\r')), id++);
    }
    for (const char* special : {"[CLS]", "[SEP]", "[UNK]"}) {
      if (!ids_.contains(special)) fail_in(place, "is not a vocabulary of word pieces: it lacks ", special);
    }
  }

  /// Between [CLS] and [SEP], and at most `most` in all.
  std::vector<Index> operator()(std::string_view text, std::size_t most = 256) const {
    std::vector<Index> ids{ids_.at("[CLS]")};
    for (const std::string& word : words_in(text)) add_pieces(word, ids);
    ids.resize(std::min(ids.size(), most - 1));
    ids.push_back(ids_.at("[SEP]"));
    return ids;
  }

 private:
  /// Punctuation and Chinese characters are words of their own.
  static bool stands_alone(int c, int kind) {
    constexpr std::array<std::pair<int, int>, 6> kChinese{{{0x3400, 0x4DBF},
                                                           {0x4E00, 0x9FFF},
                                                           {0xF900, 0xFAFF},
                                                           {0x20000, 0x2A6DF},
                                                           {0x2A700, 0x2CEAF},
                                                           {0x2F800, 0x2FA1F}}};
    return (c < 128 && kind >= UTF8PROC_CATEGORY_SM) ||
           (kind >= UTF8PROC_CATEGORY_PC && kind <= UTF8PROC_CATEGORY_PO) ||
           std::ranges::any_of(kChinese, [c](auto range) { return c >= range.first && c <= range.second; });
  }

  /// In lower case, without accents, control characters, or bytes that are not UTF-8.
  static std::vector<std::string> words_in(std::string_view text) {
    std::vector<std::string> words(1);
    const auto add = [&](int c) {
      const int kind = utf8proc_category(c);
      if (c == '\t' || c == '\n' || c == '\r' ||
          (kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP))
        return void(words.emplace_back());
      if (kind >= UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_MN || c == 0xFFFD) return;
      std::array<utf8proc_uint8_t, 4> bytes{};
      const std::string own(bytes.begin(),
                            bytes.begin() + utf8proc_encode_char(utf8proc_tolower(c), bytes.data()));
      stands_alone(c, kind) ? words.append_range(std::array{own, std::string()}) : void(words.back() += own);
    };
    while (!text.empty()) {
      int c = 0;
      const auto size =
          utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &c);
      text.remove_prefix(std::max<Index>(size, 1));
      std::array<int, 8> parts{};
      const auto count =
          size < 1 ? 0 : utf8proc_decompose_char(c, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
      std::ranges::for_each(parts | std::views::take(std::max<Index>(count, 0)), add);
    }
    return words;
  }

  /// Always the longest piece that fits. If none does, the whole word is unknown.
  void add_pieces(const std::string& word, std::vector<Index>& ids) const {
    const std::size_t before = ids.size();
    bool known = std::ranges::count_if(word, [](char c) { return (c & 0xC0) != 0x80; }) <= 100;
    for (std::size_t first = 0, end = 0; known && first < word.size(); first = end) {
      auto piece = ids_.end();
      for (end = word.size(); end > first; --end) {
        piece = ids_.find((first > 0 ? "##" : "") + word.substr(first, end - first));
        if (piece != ids_.end()) break;
      }
      known = piece != ids_.end();
      if (known) ids.push_back(piece->second);
    }
    if (!known) ids.resize(before), ids.push_back(ids_.at("[UNK]"));
  }

  std::unordered_map<std::string, Index> ids_;
};

}  // namespace ego::front

#pragma once

#include <array>
#include <string>
#include <vector>

#include <ego/ttm/builder.hpp>

// The AMI corpus's manual annotations, in its NXT files. Participants A to D are 0 to 3.
namespace ego::ami {

inline constexpr Index kPeople = 4;

/// A stretch of time, in seconds, with a number whose meaning depends on its list.
struct Span {
  double start, end;
  Index value;
};

/// Where a look rests, if not on a participant.
inline constexpr Index kTable = 4, kScreen = 5, kBoard = 6, kElsewhere = 7;
inline constexpr Index kNod = 0, kShake = 1, kOtherGesture = 2;

struct Participant {
  std::vector<ttm::Word> words;
  std::vector<Span> acts;  // the value has a bit for each addressee
  std::vector<Span> looks, gestures;
};

using Meeting = std::array<Participant, kPeople>;

/// Throws an Error that names the file and the line. Only the gestures may be missing.
Meeting read_meeting(const Path& root, const std::string& name);

}  // namespace ego::ami

#pragma once

namespace viva {

// An anytime-valid upper bound on how many rows of a set are marked, from uniform draws among the
// unseen rows. It holds whatever other rows are looked at between the draws.
class UpperConfidenceBound {
 public:
  // The share `all_in` of the risk goes to a bet that no draw will be marked. That bet gives by far
  // the tightest bound if none is, and is worthless after one.
  UpperConfidenceBound(double risk, double all_in) : risk_(risk), all_in_(all_in) {}

  // A draw from `unseen` rows, made when `found` marked rows had been seen.
  void Add(bool is_marked, double found, double unseen);

  // The most marked rows that there can be, seen or not. May be infinite.
  double Most() const;

 private:
  double risk_;
  double all_in_;
  double marked_ = 0;
  // Sums over the draws that were not marked, of 1 / unseen and of found / unseen.
  double weight_ = 0;
  double weighted_found_ = 0;
};

}  // namespace viva

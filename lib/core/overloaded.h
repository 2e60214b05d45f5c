#pragma once

namespace viva {

// A visitor for std::visit, made of lambdas.
template <typename... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};

}  // namespace viva

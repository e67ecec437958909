#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "interpreter/language/source.h"

namespace rewrite {

struct Token {
  enum class Kind : uint8_t { name, integer, real, string, symbol, end };
  Kind kind = Kind::end;
  Span span;
  /// It is the first of a line, outside all brackets.
  bool starts_line = false;

  std::string_view text() const { return span.view(); }
};

/// The tokens of a pattern or of expressions, and a parser's place in them. It also holds the
/// parser to the limits on nesting and size.
class TokenStream {
 public:
  explicit TokenStream(const Span& source);

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
  }
  const Token& previous(size_t back = 1) const {
    return tokens_[position_ - std::min(back, position_)];
  }
  const Token& take();
  bool at_end() const { return peek().kind == Token::Kind::end; }
  /// Whether the next token is this symbol or word.
  bool at(std::string_view text) const {
    const Token& token = peek();
    return token.span.end - token.span.begin == text.size() && token.kind != Token::Kind::string &&
           token.span.text->value[token.span.begin] == text[0] && token.text() == text;
  }
  bool accept(std::string_view text);
  const Token& expect(std::string_view text);
  const Token& expect_name(std::string_view what);
  [[noreturn]] void fail(std::string_view expected) const;

  /// Held by a parser for each level that it descends.
  class Nesting {
   public:
    explicit Nesting(TokenStream& tokens);
    ~Nesting() { --tokens_.depth_; }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;

   private:
    TokenStream& tokens_;
  };

 private:
  std::vector<Token> tokens_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace rewrite

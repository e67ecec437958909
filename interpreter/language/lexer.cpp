#include "interpreter/language/lexer.h"

#include <fmt/format.h>

#include <array>

namespace rewrite {
namespace {

constexpr int max_depth = 64;
constexpr size_t max_tokens = 4000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0;
}

class Scanner {
 public:
  explicit Scanner(const Span& source) : source_(source), at_(source.begin) {}

  Token next() {
    const bool new_line = skip_space();
    const size_t begin = at_;
    const Token::Kind kind = scan();
    const Token token{kind, {source_.text, begin, at_}, new_line && brackets_ == 0};
    if (kind == Token::Kind::symbol && (token.text() == "(" || token.text() == "[")) ++brackets_;
    if (kind == Token::Kind::symbol && (token.text() == ")" || token.text() == "]")) --brackets_;
    return token;
  }

 private:
  char peek(size_t ahead = 0) const {
    return at_ + ahead < source_.end ? source_.text->value[at_ + ahead] : '\0';
  }

  bool skip_space() {
    bool new_line = false;
    bool in_comment = false;
    for (; at_ < source_.end; ++at_) {
      const char c = peek();
      in_comment = c != '\n' && (in_comment || c == '#');
      new_line |= c == '\n' || (c == ';' && !in_comment);
      if (!in_comment && c != ' ' && c != '\t' && c != '\n' && c != ';') break;
    }
    return new_line;
  }

  void skip_digits() {
    while (is_digit(peek())) ++at_;
  }

  Token::Kind scan_number() {
    skip_digits();
    const size_t whole_end = at_;
    if (peek() == '.' && peek(1) != '.') {
      ++at_;
      skip_digits();
    }
    const size_t sign = peek(1) == '-' || peek(1) == '+' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_digits();
    }
    return at_ == whole_end ? Token::Kind::integer : Token::Kind::real;
  }

  Token::Kind scan() {
    if (at_ >= source_.end) return Token::Kind::end;
    const size_t begin = at_;
    const char c = peek();
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return scan_number();
    if (starts_name(c)) {
      while (starts_name(peek()) || is_digit(peek()) || (peek() == '.' && starts_name(peek(1))))
        ++at_;
      return Token::Kind::name;
    }
    if (c == '"' || c == '\'') {
      for (++at_; peek() != c; ++at_) {
        if (peek() == '\0' || peek() == '\n')
          throw PackError({source_.text, begin, at_}, "syntax", "this string has no end");
      }
      ++at_;
      return Token::Kind::string;
    }
    const std::string_view rest = source_.view().substr(at_ - source_.begin);
    for (const std::string_view symbol : {"...", "==", "!=", "<=", ">=", "//", "**"}) {
      if (rest.starts_with(symbol)) {
        at_ += symbol.size();
        return Token::Kind::symbol;
      }
    }
    if (std::string_view("()[]<>=,:|@?~+-*/%").find(c) == std::string_view::npos) {
      const char* hint = c == '&' || c == '!' ? "; write and, or and not as words" : "";
      throw PackError({source_.text, begin, begin + 1}, "syntax",
                      fmt::format("unexpected {:?}{}", c, hint));
    }
    ++at_;
    return Token::Kind::symbol;
  }

  Span source_;
  size_t at_;
  int brackets_ = 0;
};

}  // namespace

TokenStream::TokenStream(const Span& source) {
  Scanner scanner(source);
  do {
    tokens_.push_back(scanner.next());
    if (tokens_.size() > max_tokens) {
      throw PackError(tokens_.back().span, "limit",
                      fmt::format("this text is longer than the limit of {} tokens", max_tokens));
    }
  } while (tokens_.back().kind != Token::Kind::end);
}

const Token& TokenStream::take() {
  const Token& token = peek();
  if (!at_end()) ++position_;
  return token;
}

bool TokenStream::accept(std::string_view text) {
  const bool found = at(text);
  if (found) take();
  return found;
}

const Token& TokenStream::expect(std::string_view text) {
  if (!at(text)) fail(fmt::format("\"{}\"", text));
  return take();
}

const Token& TokenStream::expect_name(std::string_view what) {
  if (peek().kind != Token::Kind::name) fail(what);
  return take();
}

void TokenStream::fail(std::string_view expected) const {
  if (!at_end())
    throw PackError(peek().span, "syntax",
                    fmt::format("expected {}, found \"{}\"", expected, peek().text()));
  const char* hint =
      peek().span.text->plain
          ? "; if it does go on, YAML has cut it at \" #\" or at a comma, so try a | block"
          : "";
  throw PackError(peek().span, "syntax",
                  fmt::format("expected {}, but the text ends{}", expected, hint));
}

TokenStream::Nesting::Nesting(TokenStream& tokens) : tokens_(tokens) {
  if (tokens.depth_ >= max_depth) {
    throw PackError(tokens.peek().span, "limit",
                    fmt::format("this is nested deeper than the limit of {}", max_depth));
  }
  ++tokens.depth_;
}

}  // namespace rewrite

#include <algorithm>
#include <charconv>

#include "interpreter/language/expression.h"

namespace rewrite {
namespace {

using Kind = Expression::Kind;

bool is_keyword(std::string_view word) {
  return std::ranges::count(std::initializer_list<std::string_view>{"and", "or", "not", "in", "if",
                                                                    "else", "for", "let"},
                            word) > 0;
}

constexpr size_t max_repeated_parts = 24;

size_t part_count(const Expression& expression) {
  size_t count = 1;
  for (const Expression& operand : expression.operands) count += part_count(operand);
  return count;
}

template <class... Operands>
Expression make(Kind kind, const Span& span, std::string_view word, Operands&&... operands) {
  Expression expression{.kind = kind, .span = span, .word = word};
  (expression.operands.push_back(std::forward<Operands>(operands)), ...);
  return expression;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expression conditional() {
    const TokenStream::Nesting nesting(tokens_);
    const Span start = tokens_.peek().span;
    Expression yes = disjunction();
    if (!tokens_.accept("if")) return yes;
    Expression condition = disjunction();
    tokens_.expect("else");
    Expression no = conditional();
    return make(Kind::conditional, since(start), "if", std::move(yes), std::move(condition),
                std::move(no));
  }

  Expression loop() {
    const Token& word = tokens_.expect("for");
    Expression clause = make(Kind::each, word.span, word.text(), Expression{});
    const bool bracketed = tokens_.accept("(");
    do {
      const Token& name = tokens_.expect_name("a name");
      clause.operands.push_back(make(Kind::local, name.span, name.text()));
    } while (tokens_.accept(","));
    if (bracketed) tokens_.expect(")");
    tokens_.expect("in");
    const TokenStream::Nesting nesting(tokens_);
    clause.operands[0] = disjunction();
    return clause;
  }

  Expression operand() {
    const TokenStream::Nesting nesting(tokens_);
    const Span start = tokens_.peek().span;
    if (!tokens_.accept("-")) return primary();
    Expression inner = operand();
    return make(Kind::unary, since(start), "-", std::move(inner));
  }

 private:
  using Level = Expression (ExpressionParser::*)();

  Span since(const Span& start) const { return start.to(tokens_.previous().span); }

  /// A line that starts with a sign or a bracket is a new statement and continues none.
  bool continues(std::string_view symbol) {
    const bool ambiguous = symbol == "-" || symbol == "[" || symbol == "(" || symbol == "not";
    return tokens_.at(symbol) && !(ambiguous && tokens_.peek().starts_line);
  }

  Expression chain(std::initializer_list<std::string_view> operators, Level next) {
    const Span start = tokens_.peek().span;
    Expression left = (this->*next)();
    for (int length = 0;
         std::ranges::any_of(operators, [&](std::string_view each) { return continues(each); });
         ++length) {
      require_short(length);
      const std::string_view word = tokens_.take().text();
      Expression right = (this->*next)();
      left = make(Kind::binary, since(start), word, std::move(left), std::move(right));
    }
    return left;
  }

  void require_short(int length) const {
    if (length >= 100)
      throw PackError(tokens_.peek().span, "limit",
                      "more operators follow each other than the limit of 100");
  }

  Expression disjunction() { return chain({"or"}, &ExpressionParser::conjunction); }
  Expression conjunction() { return chain({"and"}, &ExpressionParser::negation); }
  Expression sum() { return chain({"+", "-"}, &ExpressionParser::term); }
  Expression term() { return chain({"*", "/", "//", "%"}, &ExpressionParser::factor); }

  Expression negation() {
    const Span start = tokens_.peek().span;
    if (!tokens_.accept("not")) return comparison();
    const TokenStream::Nesting nesting(tokens_);
    Expression inner = negation();
    return make(Kind::unary, since(start), "not", std::move(inner));
  }

  std::string_view comparator() {
    if (continues("not")) {
      tokens_.take();
      tokens_.expect("in");
      return "not in";
    }
    for (const std::string_view word : {"==", "!=", "<", "<=", ">", ">=", "in"}) {
      if (tokens_.accept(word)) return word;
    }
    return {};
  }

  /// `a < b < c` is `a < b and b < c`. It holds `b` twice, so `b` must be small.
  Expression comparison() {
    const Span start = tokens_.peek().span;
    Expression left = sum();
    std::optional<Expression> all;
    int length = 0;
    for (std::string_view word = comparator(); !word.empty(); word = comparator()) {
      require_short(length++);
      if (all && part_count(left) > max_repeated_parts) {
        throw PackError(left.span, "limit",
                        "the middle of a chained comparison is too long; name it with let");
      }
      Expression right = sum();
      const Span span = left.span.to(right.span);
      Expression link = make(Kind::binary, span, word, std::move(left), right);
      all = all ? make(Kind::binary, since(start), "and", std::move(*all), std::move(link))
                : std::move(link);
      left = std::move(right);
    }
    return all ? std::move(*all) : std::move(left);
  }

  Expression factor() {
    const Span start = tokens_.peek().span;
    if (tokens_.accept("-")) {
      const TokenStream::Nesting nesting(tokens_);
      Expression inner = factor();
      return make(Kind::unary, since(start), "-", std::move(inner));
    }
    Expression base = primary();
    for (int length = 0; continues("["); ++length) {
      require_short(length);
      base = subscript(start, std::move(base));
    }
    if (!tokens_.accept("**")) return base;
    const TokenStream::Nesting nesting(tokens_);
    Expression exponent = factor();
    return make(Kind::binary, since(start), "**", std::move(base), std::move(exponent));
  }

  Expression subscript(const Span& start, Expression sequence) {
    tokens_.expect("[");
    const auto bound = [&] {
      return tokens_.at(":") || tokens_.at("]") ? Expression{.span = tokens_.peek().span}
                                                : conditional();
    };
    if (tokens_.at("]")) tokens_.fail("an index");
    Expression result = make(Kind::index, start, "[", std::move(sequence), bound());
    if (tokens_.accept(":")) {
      result.kind = Kind::slice;
      result.operands.push_back(bound());
      result.operands.push_back(tokens_.accept(":") ? bound()
                                                    : Expression{.span = tokens_.peek().span});
    }
    result.span = start.to(tokens_.expect("]").span);
    return result;
  }

  Expression comprehension(Expression element) {
    const Span start = element.span;
    Expression result = make(Kind::comprehension, start, "for", std::move(element));
    while (tokens_.at("for") || tokens_.at("if")) {
      require_short(static_cast<int>(result.operands.size()));
      if (tokens_.at("for")) {
        result.operands.push_back(loop());
        continue;
      }
      const Token& word = tokens_.take();
      const TokenStream::Nesting nesting(tokens_);
      result.operands.push_back(make(Kind::filter, word.span, word.text(), disjunction()));
    }
    result.span = since(start);
    return result;
  }

  /// Items up to a closing bracket. A comprehension counts as one.
  std::vector<Expression> items(std::string_view close) {
    std::vector<Expression> all;
    while (!tokens_.at(close)) {
      all.push_back(conditional());
      if (all.size() == 1 && tokens_.at("for")) {
        all[0] = comprehension(std::move(all[0]));
        bare_comprehension_ = true;
        tokens_.expect(close);
        return all;
      }
      if (!tokens_.accept(",")) break;
    }
    bare_comprehension_ = false;
    tokens_.expect(close);
    return all;
  }

  Expression number(const Token& token) {
    const std::string_view text = token.text();
    int64_t integer = 0;
    double real = 0;
    const bool is_integer = token.kind == Token::Kind::integer;
    const auto result = is_integer ? std::from_chars(text.begin(), text.end(), integer)
                                   : std::from_chars(text.begin(), text.end(), real);
    if (result.ec != std::errc())
      throw PackError(token.span, "syntax", "this number is out of range");
    return {.span = token.span, .literal = is_integer ? Datum(Dim(integer)) : Datum::real(real)};
  }

  Expression primary() {
    const Token& token = tokens_.peek();
    if (token.kind == Token::Kind::integer || token.kind == Token::Kind::real)
      return number(tokens_.take());
    if (token.kind == Token::Kind::string) {
      tokens_.take();
      return {.span = token.span,
              .literal = std::string(token.text().substr(1, token.text().size() - 2))};
    }
    if (tokens_.accept("[") || tokens_.accept("(")) {
      const bool round = token.text() == "(";
      Expression list{.kind = Kind::list, .operands = items(round ? ")" : "]")};
      const bool is_group = round && list.operands.size() == 1 && tokens_.previous(2).text() != ",";
      Expression result =
          bare_comprehension_ || is_group ? std::move(list.operands[0]) : std::move(list);
      result.span = since(token.span);
      return result;
    }
    if (tokens_.at("@"))
      throw PackError(token.span, "syntax", "expressions use the bare name, without @");
    if (token.kind != Token::Kind::name || is_keyword(token.text())) tokens_.fail("a value");
    tokens_.take();
    if (!continues("(")) return make(Kind::name, token.span, token.text());
    tokens_.take();
    Expression call{.kind = Kind::call, .word = token.text(), .operands = items(")")};
    call.span = since(token.span);
    return call;
  }

  TokenStream& tokens_;
  /// Whether the items that were read last were one comprehension without brackets of its own.
  bool bare_comprehension_ = false;
};

}  // namespace

Expression parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).conditional(); }
Expression parse_loop(TokenStream& tokens) { return ExpressionParser(tokens).loop(); }

Expression parse_operand(TokenStream& tokens) { return ExpressionParser(tokens).operand(); }

Expression parse_whole_expression(const Span& source) {
  TokenStream tokens(source);
  Expression expression = parse_expression(tokens);
  if (!tokens.at_end()) tokens.fail("the end of the expression");
  return expression;
}

std::vector<Statement> parse_statements(const Span& source) {
  TokenStream tokens(source);
  std::vector<Statement> statements;
  while (!tokens.at_end()) {
    Statement statement{.span = tokens.peek().span};
    if (tokens.accept("let")) {
      statement.name = tokens.expect_name("a name").span;
      if (!tokens.accept("=")) tokens.fail("\"=\", as in let n = rank(x)");
    }
    statement.expression = parse_expression(tokens);
    statement.span = statement.span.to(tokens.previous().span);
    if (tokens.at("="))
      throw PackError(tokens.peek().span, "syntax", "compare with ==, or name a value with let");
    if (!tokens.at_end() && !tokens.peek().starts_line) {
      tokens.fail(source.text->plain ? "the end of the line (several lines need a | block)"
                                     : "the end of the line");
    }
    statements.push_back(std::move(statement));
  }
  return statements;
}

Expression parse_definition(const Span& source) {
  if (!TokenStream(source).at("let")) return parse_whole_expression(source);
  std::vector<Statement> lines = parse_statements(source);
  if (lines.back().is_let())
    throw PackError(lines.back().span, "syntax",
                    "the last line gives the value, so write it without let");
  // Each let is a loop over one item, which computes its value once.
  const Span span = lines.back().span;
  Expression loops = make(Kind::comprehension, span, "for", std::move(lines.back().expression));
  for (Statement& line : std::span(lines).first(lines.size() - 1)) {
    if (!line.is_let())
      throw PackError(line.span, "syntax",
                      "a line before the last names a value, as in let n = rank(x); join "
                      "conditions with and");
    loops.operands.push_back(make(Kind::each, line.span, "for",
                                  make(Kind::list, line.span, "[", std::move(line.expression)),
                                  make(Kind::local, line.name, line.name.view())));
  }
  return make(Kind::index, span, "[", std::move(loops),
              Expression{.span = span, .literal = Dim(0)});
}

}  // namespace rewrite

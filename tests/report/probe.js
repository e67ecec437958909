// Judges the report that browser_test.sh makes, as the browser has laid it out.
const all = (selector) => [...document.querySelectorAll(selector)];
const fitsItsBox = (text) =>
  text.getBBox().width <= text.parentNode.querySelector("rect").getBBox().width;
const fired = all("a").map((link) => Number(link.closest("tr").cells[1].textContent));
const claims = {
  "names are text": all("img, script:not(#probe)").length === 0,
  "names are shown": all("svg title").some((title) => title.textContent.includes("<img src=x")),
  "shapes are shown": all("svg text").some((text) => text.textContent === "float[batch,8]"),
  "5,000 rewrites are counted": fired.reduce((sum, count) => sum + count, 0) === 5000,
  "each rule has two drawings":
    all("section").length === fired.length &&
    all("section").every((section) => section.querySelectorAll("svg").length === 2),
  "links lead somewhere": all("a").every((link) => document.querySelector(link.hash)),
  "labels fit their boxes": all("svg text").every(fitsItsBox),
  "nothing is fetched": all("[src], link").length === 0,
  "the page is small": all("*").length < 2000,
  "it does not scroll sideways": document.documentElement.scrollWidth <= window.innerWidth,
};
const broken = Object.keys(claims).filter((claim) => !claims[claim]);
document.title = "verdict: " + (broken.length ? "false that " + broken.join("; ") : "sound");

// The search reads a leading "-" as "without this word", so a search for an option such as --overwrite would find
// nothing. This removes the two hyphens before the theme's own listener sees the query.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  if (/(^|\s)--\w/.test(target.value)) target.value = target.value.replace(/(^|\s)--/g, "$1");
}, { capture: true });

// After Back, a browser may show its own copy of the page, from before the last change.
window.onpageshow = (event) => {
  if (event.persisted) location.reload();
};

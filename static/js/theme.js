// Not a module: it must run before the first paint, or the other theme flashes.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

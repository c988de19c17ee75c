"use strict";
const summary = JSON.parse(document.querySelector("script.summary").textContent);
document.querySelector("main").textContent = JSON.stringify(summary, null, 2);

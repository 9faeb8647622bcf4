/** Stands in for d3-transition, a fifth of the bundle, which d3-zoom imports. CSS animates our moves. */

import { selection } from "d3-selection";

export function interrupt() {}

selection.prototype.interrupt = function () {
  return this;
};

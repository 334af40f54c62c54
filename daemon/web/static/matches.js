// Which object to draw under a view's points, how it lies there, and what to mark on it.

import { composed, inverse } from "./vectors.js";

/** Null if there is none. Its `pose` leads to the frame of the view's scene, and may be null. */
export function matchOf(run, view) {
  const { verdict } = run;
  const name = verdict?.object ?? verdict?.nearest?.object;
  if (!name) {
    const pose = view?.best && inScene(view.pose);
    return pose ? { name: view.best, role: "Best match of this view", pose } : null;
  }
  const stated = inScene(verdict.pose ?? verdict.nearest?.pose, verdict.to_robot);
  // Without a table, a verdict's pose is in the frame of the last scan alone.
  const isOnTable = (verdict.pose ?? verdict.nearest?.pose)?.frame !== "scan";
  const holds = !view || (isOnTable ? view.to_table : view === run.views.at(-1));
  return {
    name,
    role: verdict.inspection ? "Compared with" : verdict.object ? "Matched" : "Nearest",
    pose: (holds && stated) || (view?.best === name ? inScene(view.pose) : null),
    deviations: verdict.nearest?.deviations ?? [],
    checkedPatches: verdict.checked_patches,
  };
}

function inScene(pose, toRobot) {
  if (pose?.frame !== "robot") return pose ?? null;
  return toRobot ? composed(inverse(toRobot), pose) : null;
}

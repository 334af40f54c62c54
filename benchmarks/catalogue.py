"""200 machine parts in five close families, as files: is the right one ever lost among them?"""

from benchmarks import shop
from benchmarks.trials import learn_from_meshes


def run(options):
    rng, meshes = options.rng(), shop.shop_meshes("catalogue")
    library, rows, failures = learn_from_meshes(meshes), [], []
    for title, sensor, is_posed in shop.conditions():
        cases = shop.make_cases(meshes, options.trials(1000), rng, shop.SENSORS[sensor], is_posed)
        results = [shop.run_case(case, library) for case in cases]
        rows += shop.titled(title, shop.taught_rows(results, 0.98) + shop.pose_rows(results))
        failures += shop.titled(title, shop.failure_rows(results))
    return rows + failures

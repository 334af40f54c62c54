"""What the likelihood assumes of parts and sensors. docs/likelihood.md explains each number."""

import numpy as np

# What else may be on the table: the shares of `unknown`.
UNRELATED = 0.35
RESIZED = 0.56  # a known object of another overall size
# Of those: along each axis, and by one flat end; along each diagonal; overall; about an axis.
STRETCHED, END_MOVED, SKEWED, SCALED, WIDENED = 0.24, 0.06, 0.006, 0.1, 0.04
FEATURE_CHANGED = 0.07  # one with a hole, pocket or the like missing or altered
PATCH_CHANGED = 0.02  # one that differs anywhere else
FEATURE_SHARES = {"hole": 1.0, "pocket": 1.0, "boss": 1.0, "face": 0.05}  # of the former
# Beside those, parts that no one variant fits in every view, and the chance that a view shows so.
SEVERAL_CHANGES, SECTION_RESIZED, SHOWS = 0.05, 0.1, 0.3
FURTHER_CHANGES = 5.0  # times likelier in a part that has one already

VARIANT_TOLERANCES = 5.0  # a variant is off by so many tolerances, or more
LARGEST_GROWTH, LARGEST_LOSS = 0.5, 0.95  # of the size
NARROWEST_VARIANT = 3.0  # mm
LEAST_OFFSET, OFFSET_RANGE = 0.8, 6.0  # of one face: in least variants; times that at the most
RESOLVED_ERRORS = 3.0  # sizes closer than so many smooth errors are beyond a sensor

# How a good part departs from its model: standard deviations, in tolerances.
ALL_FACES_OFF = 0.4
SIZE_OFF = 0.6
END_OFF = 0.2
WAVINESS = 0.25  # at each scale
# An unrelated shape departs by so many of the least variant: growing with the scale, or at each.
GROWING_DEPARTURES, EVEN_DEPARTURES = np.array([1.0, 2.5, 6.0, 15.0]), np.array([0.6, 2.0, 6.0])
KINDS_OF_SHAPE = 8  # however large a library, its objects are roughly like about so many
UNRELATED_STRAINS = (0.04, 0.3)  # of a near double, and of anything else

# A sensor's smooth error at each scale, as multiples of its noise, and how likely each is.
SMOOTH_ERRORS = np.array([0.03, 0.08, 0.16, 0.32, 0.64, 1.3, 2.6, 5.2])
SMOOTH_ERROR_PRIORS = np.array([0.3, 0.15, 0.15, 0.15, 0.12, 0.09, 0.03, 0.01])
# A sensor's smooth error also shows as ripples a few rays wide, which a wrong shape does not make.
SMOOTH_PER_RIPPLE, LEAST_RIPPLE = 8.0, 0.5  # the latter in noises
PLAIN_ERROR, SMALL_ERROR = 0.32, 0.3  # the most at one scale with no ripples: in noises, or in mm
STATED_ERROR_SPREAD = 0.5  # of the logarithm of a smooth error that was stated
SMOOTH_LENGTH = 10.0  # mm, below which that error fades
SCALE_ERROR = 0.002  # of any sensor's calibration
DISTORTING = 0.2  # the chance that a sensor also distorts sizes and angles
DISTORTION = 4.0  # by so many of its smooth errors
PLAIN_DISTORTION = 0.6  # mm, at the most, if it shows no ripples
DISTORTING_LEVELS = slice(3, 7)  # of the smooth errors, those that a distorting sensor has
FACE_ERROR = 1.5  # sensor errors that a face as small as the narrowest variant may seem off by
SIDEWAYS_ERROR = 0.5  # of the error along the ray
EDGE_SHIFT = 1.5  # smooth errors by which an edge may be seen aside
# Of a cell's rays, how many count as independent: under smooth error alone, and noise alone.
RAYS_PER_CELL = (0.75, 4.0)

OFF_DEVIATIONS = 3.0  # a ray that is further off disagrees with the model
BEAM_WIDTH = 0.6  # pitches; a ray so near an edge may read anything between its two sides

RAY_MISSES = 0.4  # the chance that one ray on a changed feature does not show the change
CHANGE_MISSED = 0.003  # and that any number of rays do not
ROUGHNESS = 0.25  # cell widths that a cell of some other surface lies off its neighbours' plane

# An artifact is a patch of wrong readings. Its severity is its volume, in that of the least one.
ARTIFACTS = 5e-3  # how many a scan shows, if it shows no sign of being prone to them
ARTIFACT_TAIL, PRONE_TAIL = 1.3, 0.7  # powers by which severer ones are rarer, there and elsewhere
SMOOTH_PEAKS = 0.5  # how many a smooth error makes by its own peaks
MANY_ARTIFACTS = 12  # so many patches of wrong readings are the sensor's doing, not the part's
MOST_ARTIFACTS = 0.04  # the share of the hits that they may take
LARGE_ARTIFACT = 0.012  # a share that one seldom exceeds, in any scan
CHANGE_SEVERITIES = 6.0  # a change in the part is log-uniform over so many factors of e
CHANGE_WIDTH = 2.0  # log odds against either, for each smooth length of its width
GROSS_CHANGE = 10.0  # log odds over an artifact, beyond which a change may bend the fit
UNTAUGHT = 12.0  # against a view that shows nothing but sides which were never taught

# The edge of the hits is the outline all round; in most directions; or nowhere.
OUTLINE_PRIORS = np.array([0.85, 0.1, 0.05])
OUTLINE_SHORTFALL, OUTLINE_SCATTER = 0.35, 0.3  # pitches
LEAK = 1.5  # log odds against hits far beyond the outline, for each of up to four directions
SUPPORT_ERROR = 0.15  # mm; how well the height of a table is known
GAPS = 0.4  # the chance that readings are missing inside the outline
HIDDEN = 14.0  # log odds against a view in which nearly all that faces the sensor is missing

# Any view may be bad: a hand in the way, glare, a search that failed.
SPOILT = 4e-3
# The chances that one side of an unrelated shape is as a known object's, and as any stranger's.
LOOKS_KNOWN, LOOKS_LIKE_VARIANT = 0.0375, 0.45
# How far the stages may put a view from where they say, in mm, and how likely each is.
STAGE_ERRORS, STAGE_ERROR_PRIORS = np.array([0.15, 0.8, 4.0]), np.array([0.7, 0.2, 0.1])
# Stages err in few ways, not anew in each view: this is the most log odds a view against that.
LOOSE_STAGES = 2.5

# An object passes if it explains the scan better than a stranger, and about as well as any other.
PASS, RIVALRY = 3.0, 20.0

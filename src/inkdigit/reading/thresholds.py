"""The thresholds of the page reader, by stage. Lengths are in heights of the writing unless their name has a unit."""

# Detect: the sizes at which a page is shown to the detector.
FIRST_PASS_PIXELS = 420_000
MOST_PIXELS = 6_000_000
LONGEST_SIDE_PX = 8192
THUMBNAIL_PX = 80  # the short side of the pass that finds writing which fills the picture
SMALLEST_PX, BEST_PX, LARGEST_PX = 15.0, 21.0, 42.0  # the heights of writing that the detector finds well
MOST_ZOOM = 2.0
MAX_REGIONS = 20_000

# Detect: chances from the detector's maps.
CORE = 0.45  # a pixel above this is part of a core
FAINT_CORE = 0.2  # so is a patch above this that holds no stronger one
CLEAR_PRESENCE = 0.8
SURE_KIND = 0.8  # a core is parted where it changes from one sure kind of writing to another
RULE = 0.4
LEVEL_RAD = 0.2  # writing this near to level is read without turning the page
CLEARLY_UPRIGHT = 0.7  # with a weaker vote of the detector, the page is also looked at upside down
VOTE_WEIGHT = 2.5  # of that vote, beside the recogniser's doubts

# Detect: the recogniser's check.
NEEDS_NO_CHECK = 0.9  # of being writing, and a number or else print
PRINTED_WORD = 0.1  # print with less chance of being a number is not read
CLEAR_DIGITS = 0.75  # the mean probability of digits in a run of words, for them to be read on their own
NUMBER_AMONG_WORDS = 0.51  # the chance that is then given to them, which keeps them unsure
DETECTOR_ON_PRINT = 0.35  # its share in deciding between print and handwriting
FAINT, TINY = 0.55, 0.6  # of the contrast and the height of the page's handwriting
BEYOND_DOUBT = 0.93  # a presence that counts in full, however faint or small the writing is
KEPT, LEGIBILITY_WEIGHT = 0.78, 0.6  # a region stays if its presence and its reading's probability add up to this

# Arrange: lines and numbers.
SAME_LINE = 0.6  # the step between the middles of two neighbours
SURELY_A_WORD = 0.05  # a region with less chance of being a number is not read
MARGIN, TOP_MARGIN, LEAST_MARGIN = 0.35, 0.2, 0.1  # of a crop, for a sign or a stroke that the detector cut off
CONTEXT, TOP_CONTEXT = 0.9, 0.33  # of the second crop, which shows whether ink beside a number belongs to it
OVERLAP = 0.25  # two regions on a line that overlap by more are one
LONE_DIGIT, BOXED_DIGIT = 1.15, 1.05  # the widest that one digit is, and that most digits of a column of boxes are
TIGHT_GAP, SPACED_GAP, BOXED_GAP = 0.3, 1.1, 2.0  # within any number, one that is written spaced out, and a comb
MOST_BOXES = 4  # more columns of lone digits than this are a grid of marks, and not one number a row
FARTHEST_PART = 3.2  # two parts of one number are never farther apart
DOUBTFUL_JOIN, DOUBTFUL_SPLIT = 0.7, 0.12  # the core's strength between two parts; in between, the grouping is unsure

# Arrange: tables.
SHORTEST_RULE = 1.2
BREAK_IN_A_RULE = 1.5
SAME_RULE = 0.4  # the distance between two pieces of one rule, or the two lines of a double rule
NARROWEST_CELL = 0.7
ROW_RULE_SHARE = 0.25  # of a table's width, for a rule to part its rows
COLUMN_RULE_SHARE = 0.4  # of its height
TALL_BAND = 1.5  # times the usual one; such a band between two rules has a row for each line in it
SOLID_PRESENCE = 0.65  # fainter writing starts no row or column
NEAREST_ROW = 0.6  # of the usual step between the rows of a table
FARTHEST_ROW = 4.0  # between two numbers of a column that has no rules
PEERS_WEIGHT = 3.5  # the log-odds that a column adds to a cell's kind, if all its other cells are of one
LETTER_COLUMN = 0.18  # with more than this share of lone letters in its column, a lone digit may be a letter too
FEWEST_CELLS = 6  # with writing, in a table that has no rules
RAGGED = 0.5  # how far the numbers of a column may stray sideways, in a table of three rows that has no rules
MOST_COLLISIONS = 0.15  # the share of numbers that may have to share a cell in a table that has no rules

# Recognise.
CLEAR_READING = 0.95  # a first reading this probable gets no test-time augmentation
AUGMENTATIONS = ((0.8, 1.3), (0.68, 1.0))  # the share of the height that the writing is given, and its stretch
SMALL_WRITING = 0.3  # of a field's height; such writing is always read again, enlarged
SMALL_CROP_PX = 80
LEGIBLE = 0.8  # a crop that reads with less confidence may be upside down

# Judge.
SURE_PRESENCE, SURE_NUMBER = 0.75, 0.7  # below these, the detector's doubt lowers the confidence
REPORTED = 0.25  # the least chance that ink is a number, by both networks, for it to get a row outside a table
ILLEGIBLE_REPORTED = 0.5  # the same for ink in which no digit is read
SURE_WORD = 0.85  # the chance that a cell holds a word, for it to need no review
DOUBTED = 0.8  # the most confidence that is left to a number with a named doubt
NEEDS_NO_COLUMN = 0.999  # a reading this probable is not weighed by its column
USUAL_FORM = 10.0  # how many times likelier a reading is if every other cell of its column has its form
DECIMAL_COLUMN = 0.7  # if this share of a column has a decimal mark, a cell with as many digits may have lost its own
DOUBTFUL_GAP, SURE_GAP = 0.15, 0.9  # the recogniser's chance of a clear gap inside a number
SURE_PRINT = 0.33  # under a half, since both networks lean towards handwriting
BARE = 0.999  # the confidence of a blank whose paper shows no ink at all

"""A formula as a straight-line program, which every interpreter, pass and printer starts from.

`lowering.lower` makes a `Program`. An interpreter walks its instructions in order, and looks up
each function in `operations.FUNCTIONS`. An integral, a sum, a root or a derivative is an
instruction whose detail is a record of `loops`, with inner programs. The interpreter supplies the
numerical method for each kind of record, through `Program.with_methods`.

Values have shapes. `matrices` lists the operations on matrices, and the sums and tables over
their entries.
"""

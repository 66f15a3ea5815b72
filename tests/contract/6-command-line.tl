# A script comes from a file, `-e` or a pipe, and `-i` stays at the prompt.
#= command_line.rs a_script_comes_from_a_file_a_flag_or_a_pipe
#= command_line.rs piped_entries_after_a_script_carry_on_past_errors

# The kernel is registered for the user or under a prefix.
#= kernel/install.rs

# The flags.
#= command_line.rs flags_add_up_on_both_sides_of_the_file
#= command_line.rs draws_follow_the_seed_on_either_engine
#= command_line.rs a_pipe_gets_colour_only_when_it_is_asked_for

# Results have one stream, and warnings, errors and progress the other.
#= command_line.rs results_and_warnings_take_their_own_streams_in_order
#= repl/progress.rs

# The exit status tells an error, bad usage and an interrupt apart.
#= command_line.rs an_error_exits_with_1_and_names_its_place
#= command_line.rs bad_usage_exits_with_2_and_runs_nothing
#= command_line.rs output_arrives_while_a_script_runs_and_sigint_exits_with_130

# Commands work in scripts and notebooks as at the prompt.
#= command_line.rs every_command_but_undo_works_in_a_script
#= kernel/cells.rs

# A saved session replays to the same state.
#= sessions/random.rs
#= command_line.rs a_saved_session_replays_from_any_folder_and_without_the_flags

# `:undo` is not for scripts.
#= sessions/undo.rs it_is_an_error_in_a_script_and_in_a_used_file

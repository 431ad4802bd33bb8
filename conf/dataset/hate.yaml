# Ribeiro and others, 2018, as extracted in a repository of the tabular paper's first author.
defaults: [common/base, common/download, _self_]
name: hate
reader: tabprobe.data.readers.hate
label: pred
class_names: {0: normal, 1: hateful}
rows: 180
drop: [hate_neigh, normal_neigh] # they leak the label
download:
  url: https://raw.githubusercontent.com/adiashk/search_AI_project/546e9e3dc30dd63e00abee52138c0f3ee0502ba0/Datasets/HATE/{file}
  sha256:
    x_test_seed_42_val_size_0.25_surrgate_train_size_0.5.csv: f55787c26bf0f09aeaf787138b0208c23b066a1b346d29135ec82c5ec982f9ef
    x_train_surrogate_seed_42_val_size_0.25_surrgate_train_size_0.5.csv: cc5d2757f37194d5e22b3d2e79089ba85e15cd5a1b8e98c679aa69e2b91e0097
    x_train_target_seed_42_val_size_0.25_surrgate_train_size_0.5.csv: 16fbddb43a66593455637f8f82fad4bfce144b7088d00b7bcecf2f6891a76025
    y_test_seed_42_val_size_0.25_surrgate_train_size_0.5.csv: eec3bbd3298d8c7b44f380a8ccf2d9a62c0684d6ae136aaa052cabd1de62725f
    y_train_surrogate_seed_42_val_size_0.25_surrgate_train_size_0.5.csv: 70bb4f3acb062bcfb8f53fd04c84da1a37a08fc9fcc415e55b20030d6dd1498d
    y_train_target_seed_42_val_size_0.25_surrgate_train_size_0.5.csv: 6fb4986fd8a875de08316c5183a1e1dd08a1611a75964e64714db12b662deedc
schema:
  features:
    # Those that either of the authors' lists freezes, and the account's age.
    created_at: {mutable: false}
    time_diff: {mutable: false}
    c_time_diff: {mutable: false}
    c_time_diff_median: {mutable: false}
    c_status length: {mutable: false}
    c_number urls: {mutable: false}

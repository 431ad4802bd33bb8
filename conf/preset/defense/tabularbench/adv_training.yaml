# @package defense
radius: 0.3
pgd_steps: 10
